// The open space, and what the caller may do in it.

const SCOPES = ["read", "write", "admin"];

/** `space` is fixed while the document lives: choosing another loads the page again. */
export const session = { space: null, scope: "read", confined: false, signedIn: false, refusedSpace: null };

export const may = (scope) => SCOPES.indexOf(session.scope) >= SCOPES.indexOf(scope);
