// Trades a key for a session cookie. The key is kept nowhere.

const form = document.querySelector("form");
const problem = form.querySelector("[role=alert]");

async function signIn(key) {
  if (!/^[!-~]+$/.test(key)) throw new Error("That is not a key. Paste it exactly as it was printed.");
  const response = await fetch("/v1/session", { method: "POST", headers: { Authorization: `Bearer ${key}` } });
  if (response.status === 401) throw new Error("This key is unknown, or has been revoked.");
  if (!response.ok) throw new Error((await response.json()).detail);
  location.reload();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(form.querySelector("#key").value.trim()).catch((error) => {
    problem.textContent = error.message;
    problem.hidden = false;
  });
});
