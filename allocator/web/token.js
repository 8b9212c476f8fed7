// The button and the dialog that take a token, and forget it.
import {heldToken, holdToken, request, sentenceOf} from "./api.js";
import {find, patch} from "./dom.js";

/** @param {() => void} changed @returns {() => void} Brings the button up to date. */
export function setUpTokenEntry(changed) {
    const button = find("#token-button");
    const dialog = /** @type {HTMLDialogElement} */ (find("#token-dialog"));
    const input = /** @type {HTMLInputElement} */ (find("#token"));
    const complaint = find("#token-error");
    const show = () => patch(button, heldToken() ? "Forget token" : "Enter token");

    /** @param {string | null} token */
    function adopt(token) {
        holdToken(token);
        show();
        changed();
    }

    button.addEventListener("click", () => heldToken() ? adopt(null) : dialog.showModal());
    find("#token-close").addEventListener("click", () => dialog.close());
    dialog.addEventListener("close", () => {
        input.value = "";
        patch(complaint);
    });
    dialog.addEventListener("submit", async event => {
        event.preventDefault();
        const token = input.value.trim();
        try {
            if (!/^[!-~]+$/.test(token))
                throw new Error("a token is one word of letters, digits and punctuation");
            await request("GET", "tokens", {limit: 1}, token);
            dialog.close();
            adopt(token);
        } catch (error) {
            patch(complaint, sentenceOf(error));
        }
    });
    show();
    return show;
}
