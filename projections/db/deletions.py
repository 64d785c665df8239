"""The ways in which an erasure finds a table's rows. Each is the rest of `DELETE FROM the_table t`."""

_THESE = "erasure_id = ANY (%(erasures)s)"
_OF_SPACE = f"e WHERE t.space = %(space)s AND e.space = t.space AND e.{_THESE}"

WHOLE_SPACE = "WHERE space = %(space)s"

# Where the erasure is of the whole space
WIPED = f"USING erasures {_OF_SPACE} AND e.version IS NOT NULL"
WIPED_BY_VERSION = f"USING erasures {_OF_SPACE} AND t.version <= e.version"
WIPED_BY_SEQ = f"USING erasures {_OF_SPACE} AND e.target = 'space' AND t.seq <= e.seq"
WIPED_BY_TIME = f"USING erasures {_OF_SPACE} AND e.target = 'space' AND t.recorded_at <= e.requested_at"
# A record with no time is a tally whose record has already left the log.
WIPED_RECORD = f"USING erasures {_OF_SPACE} AND e.target = 'space' AND coalesce(t.created_at <= e.requested_at, true)"

RECORDED_BEFORE = "t.recorded_at <= e.requested_at"
ANY_TOMBSTONED = f"""{WHOLE_SPACE} AND EXISTS (
    SELECT FROM tombstones e WHERE e.space = t.space AND e.identity = ANY (t.identities) AND e.{_THESE}
    AND (e.kind IS NULL OR {RECORDED_BEFORE}))"""


def tombstoned(column: str, older: str = "true") -> str:
    """Where a new row may take an erased one's id, `older` tells them apart by the tombstone `e`."""
    return f"USING tombstones {_OF_SPACE} AND e.identity = t.{column} AND (e.kind IS NULL OR {older})"


def erased_row(column: str, *, versioned: bool = True) -> str:
    """Those that fusion has named. What it states again afterwards has a higher version."""
    return f"USING erased_rows {_OF_SPACE} AND e.row_id = t.{column}" + " AND t.version <= e.version" * versioned


def orphaned(parent: str, column: str) -> str:
    return f"{WHOLE_SPACE} AND NOT EXISTS (SELECT FROM {parent} p WHERE p.space = t.space AND p.{column} = t.{column})"
