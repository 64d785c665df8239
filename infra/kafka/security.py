"""Makes the throwaway password, CA and certificate of the broker's SASL_SSL and SSL listeners."""

import secrets
from pathlib import Path

from infra.kafka.java import java_home, run
from infra.kafka.ports import HOST

USERNAME = "retold"
_SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")


class Security:
    """Kept in the broker's folder, so that clients go on working after a restart."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.keystore = folder / "broker.p12"
        self.ca_file = folder / "ca.pem"

    @property
    def password(self) -> str:
        file = self._folder / "password"
        if not file.exists():
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            file.write_text(secrets.token_hex(16))
        return file.read_text()

    def format_arguments(self) -> list[str]:
        """SCRAM users live in the cluster's metadata, and are written when the storage is formatted."""
        return [f"--add-scram={scram}=[name={USERNAME},password={self.password}]" for scram in _SCRAM]

    def settings(self) -> dict[str, str]:
        module = "org.apache.kafka.common.security"
        logins = dict.fromkeys(_SCRAM, f"{module}.scram.ScramLoginModule required;")
        logins["PLAIN"] = f'{module}.plain.PlainLoginModule required user_{USERNAME}="{self.password}";'
        # Kafka's own validator, which checks an unsigned token's subject, times and scope.
        logins["OAUTHBEARER"] = (
            f"{module}.oauthbearer.OAuthBearerLoginModule required"
            ' unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";'
        )
        return {
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": str(self.ca_file),
            "listener.name.ssl.ssl.client.auth": "required",
            "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": "3600000",  # enforces a token's expiry
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.location": str(self.keystore),
            "ssl.keystore.password": self.password,
            "sasl.enabled.mechanisms": ",".join(logins),
            **{f"listener.name.sasl_ssl.{name.lower()}.sasl.jaas.config": v for name, v in logins.items()},
        }

    def make_certificates(self) -> None:
        if self.ca_file.exists():
            return
        self.keystore.unlink(missing_ok=True)
        generate = ("-genkeypair", "-keyalg", "EC", "-startdate", "-1d", "-validity", "3650")
        self._keytool(
            *(*generate, "-alias", "ca", "-dname", "CN=Retold throwaway CA"),
            *("-ext", "bc:c", "-ext", "ku:c=keyCertSign"),
        )
        self._keytool(
            *(*generate, "-alias", "broker", "-dname", "CN=localhost", "-signer", "ca"),
            *("-ext", f"san=ip:{HOST},dns:localhost"),
        )
        unfinished = self.ca_file.with_suffix(".tmp")
        self._keytool("-exportcert", "-rfc", "-alias", "ca", "-file", str(unfinished))
        # With two keys in the store, the broker might present the CA's.
        self._keytool("-delete", "-alias", "ca")
        unfinished.rename(self.ca_file)

    def _keytool(self, *arguments: str) -> None:
        keytool = java_home() / "bin" / "keytool"
        store = ["-keystore", str(self.keystore), "-storepass", self.password]
        run("make the broker's certificate", [keytool, "-J-XX:TieredStopAtLevel=1", *arguments, *store])
