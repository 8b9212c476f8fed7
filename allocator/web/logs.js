// What one attempt printed, fetched piece by piece and followed as it grows.
import {get, heldToken, sentenceOf} from "./api.js";
import {h, patch} from "./dom.js";
import {card, note} from "./parts.js";

const KEPT_CHARACTERS = 200000;
const PIECE_BYTES = 96 * 1024; // The most that one answer holds of a stream.

/** @param {string} label */
function logStream(label) {
    const decoder = new TextDecoder();
    const text = h("pre", {tabindex: 0, role: "log", "aria-label": label});
    const heading = note(label);
    let kept = 0;
    return {
        element: h("div", {}, heading, text),
        offset: 0,
        /** @param {string} base64 @returns {number} How many bytes that was. */
        add(base64) {
            const bytes = Uint8Array.from(atob(base64 || ""), character => character.charCodeAt(0));
            const piece = decoder.decode(bytes, {stream: true});
            const atEnd = text.scrollTop + text.clientHeight >= text.scrollHeight - 4;
            this.offset += bytes.length;
            kept += piece.length;
            if (piece)
                text.append(piece);
            while (kept > KEPT_CHARACTERS && text.firstChild) {
                kept -= String(text.removeChild(text.firstChild).nodeValue).length;
                patch(heading, `${label}: only its end. The command “sublet logs” gives all of it.`);
            }
            if (atEnd)
                text.scrollTop = text.scrollHeight;
            return bytes.length;
        },
    };
}

/** @param {string} id @param {number} index @param {number} attempt */
function logReader(id, index, attempt) {
    const [stdout, stderr] = [logStream("Standard output"), logStream("Standard error")];
    const complaint = h("p", {class: "bad"});
    const element = card(`Logs of container ${index}, attempt ${attempt}`, complaint,
        h("div", {class: "halves"}, stdout.element, stderr.element));
    const state = {reading: false, ended: false};

    async function readPieces() {
        for (let full = true; full && element.isConnected;) {
            /** @type {{stdout: string, stderr: string, ended: boolean}} */
            const piece = await get(`jobs/${id}/output`, {index, attempt, stdout: stdout.offset, stderr: stderr.offset});
            full = Math.max(stdout.add(piece.stdout), stderr.add(piece.stderr)) >= PIECE_BYTES;
            state.ended = piece.ended;
        }
    }

    function catchUp() {
        if (state.reading || state.ended)
            return;
        state.reading = true;
        readPieces().then(() => patch(complaint), error => patch(complaint, sentenceOf(error)))
            .finally(() => state.reading = false);
    }

    return {element, catchUp, index, attempt};
}

/** @param {string} id */
export function logCard(id) {
    const element = h("div");
    /** @type {ReturnType<typeof logReader> | null} */
    let reader = null;
    return {
        element,
        /** @param {Job} job @param {number} index @param {number} attempt 0 if none has started. */
        follow(job, index, attempt) {
            if (!job.command || attempt === 0) { // Only those who may read the logs are shown the command.
                reader = null;
                const none = job.finished_at ? "There are none." : "There are none until it starts.";
                patch(element, card("Logs", null, note(job.command ? none
                    : heldToken() ? `Only ${job.user} and admins may read these logs.`
                        : "Enter a token to read the logs, or to cancel the job.")));
                return;
            }
            if (job.output) {
                patch(element, card("Logs", null, note("Its output goes to the file ", h("code", {}, job.output), ".")));
                return;
            }
            if (!reader || reader.index !== index || reader.attempt !== attempt) {
                reader = logReader(id, index, attempt);
                element.replaceChildren(reader.element);
            }
            reader.catchUp();
        },
    };
}
