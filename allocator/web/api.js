// Requests to the allocator, with the token that this tab holds.

const TOKEN_KEY = "sublet-token";
const PATIENCE_MS = 8000;

export class ApiError extends Error {
    /** @param {number} status 0 if the allocator gave no answer. @param {string} message */
    constructor(status, message) {
        super(message);
        this.status = status;
    }
}

export function heldToken() {
    return sessionStorage.getItem(TOKEN_KEY);
}

/** @param {string | null} token */
export function holdToken(token) {
    if (token)
        sessionStorage.setItem(TOKEN_KEY, token);
    else
        sessionStorage.removeItem(TOKEN_KEY);
}

/** @param {Query} query @returns {string} With its "?", and without the empty values. */
export function queryText(query) {
    const pairs = Object.entries(query).filter(([, value]) => value || value === 0);
    return pairs.length ? `?${new URLSearchParams(pairs.map(([name, value]) => [name, String(value)]))}` : "";
}

/** @param {string} method @param {string} path Below /v1/. @param {Query} query @returns {Promise<any>} */
export async function request(method, path, query = {}, token = heldToken()) {
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(), PATIENCE_MS);
    let response, body;
    try {
        // Relative, so that a proxy may serve the allocator under a prefix.
        response = await fetch(`v1/${path}${queryText(query)}`,
            {method, signal: patience.signal, headers: token ? {Authorization: `Bearer ${token}`} : {}});
        body = await response.json();
    } catch (error) {
        throw new ApiError(0, "the allocator did not answer");
    } finally {
        clearTimeout(timer);
    }
    if (response.ok)
        return body;
    throw body.error && body.error.message ? new ApiError(response.status, body.error.message)
        : new ApiError(0, `a proxy answered ${response.status}`);
}

/** @param {string} path @param {Query} query */
export function get(path, query = {}) {
    return request("GET", path, query);
}

/** @param {unknown} error @returns {string} Its message, as a sentence. */
export function sentenceOf(error) {
    const text = error instanceof Error ? error.message : String(error);
    return `${text[0].toUpperCase()}${text.slice(1)}.`;
}
