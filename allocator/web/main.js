// Shows the view that the address names, keeps it fresh, and says when it cannot.
import {ApiError, heldToken, holdToken, sentenceOf} from "./api.js";
import {find, h, patch} from "./dom.js";
import {eventsView} from "./events.js";
import {moment, words} from "./format.js";
import {jobView} from "./job.js";
import {jobsView} from "./jobs.js";
import {nodesView, nodeView} from "./nodes.js";
import {overview} from "./overview.js";
import {card, empty, link} from "./parts.js";
import {currentPlace, linkTo} from "./place.js";
import {queuesView, queueView} from "./queues.js";
import {reservationsView} from "./reservations.js";
import {setUpTokenEntry} from "./token.js";

const REFRESH_MS = 2000;

/** @type {Map<string, (name: string) => View>} */
const VIEWS = new Map([
    ["", overview], ["nodes", nodesView], ["nodes/*", nodeView], ["queues", queuesView], ["queues/*", queueView],
    ["reservations", reservationsView], ["jobs", jobsView], ["jobs/*", jobView], ["events", eventsView],
]);

/** @returns {View} */
function missingView() {
    return {element: h("div"), load: () => Promise.reject(new ApiError(404, "there is no such page"))};
}

const main = find("main");
let view = missingView();
let viewKey = "";
let round = 0;
let timer = 0;
let freshAt = 0;

/** @param {string} pulse @param {Child} notice Empty while all is well. */
function report(pulse, notice = null) {
    document.body.classList.toggle("stale", notice !== null);
    patch(find("#pulse"), pulse);
    patch(find("#notice"), notice);
}

/** @param {unknown} error */
function reportFailure(error) {
    if (!(error instanceof ApiError))
        throw error;
    if (error.status === 401) {
        const refused = heldToken();
        holdToken(null);
        showTokenState();
        main.replaceChildren();
        report("Locked", refused ? "The token is no longer accepted."
            : "This allocator shows its cluster only to those with a token. Choose “Enter token”.");
    } else if (error.status >= 400 && error.status < 500) {
        main.replaceChildren(card(null, null, empty(sentenceOf(error), " ", link("", "", "Go to the overview"))));
        report("Live");
    } else {
        report("Offline", [h("b", {}, error.status ? sentenceOf(error) : "The allocator is unreachable."),
            view.element.isConnected && ` This is how things stood at ${moment(freshAt)}.`, " Trying again…"]);
    }
}

async function refresh() {
    clearTimeout(timer);
    const own = ++round;
    try {
        const draw = await view.load(currentPlace().query);
        if (own !== round)
            return;
        if (!view.element.isConnected)
            main.replaceChildren(view.element);
        draw();
        freshAt = Date.now() / 1000;
        report("Live");
    } catch (error) {
        if (own === round)
            reportFailure(error);
    } finally {
        if (own === round)
            refreshLater();
    }
}

function refreshLater() {
    if (!document.hidden)
        timer = setTimeout(refresh, REFRESH_MS);
}

function navigate() {
    const place = currentPlace();
    const key = linkTo(place.view, place.name);
    if (key !== viewKey) {
        if (view.close)
            view.close();
        const known = /^(\w[\w.@-]*)?$/.test(place.name) && VIEWS.get(place.view + (place.name ? "/*" : ""));
        view = (known || missingView)(place.name);
        if (main.contains(document.activeElement))
            main.focus({preventScroll: true});
        main.replaceChildren();
        viewKey = key;
    }
    document.title = [place.name, words(place.view || "overview"), "Sublet"].filter(Boolean).join(" · ");
    for (const tab of Array.from(document.querySelectorAll("header nav a")))
        if (tab.getAttribute("href") === linkTo(place.view))
            tab.setAttribute("aria-current", "page");
        else
            tab.removeAttribute("aria-current");
    refresh();
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
    const box = main.querySelector("input");
    if (event.key === "/" && box && !(event.target instanceof HTMLInputElement)) {
        event.preventDefault();
        box.focus();
    }
}

const showTokenState = setUpTokenEntry(() => {
    viewKey = ""; // Nothing that the last token showed may stay.
    navigate();
});
find("#skip").addEventListener("click", () => main.focus());
addEventListener("hashchange", navigate);
addEventListener("keydown", focusSearch);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", refresh);
navigate();
