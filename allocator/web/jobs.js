// The list of jobs, newest first, with its search.
import {get} from "./api.js";
import {h, patch} from "./dom.js";
import {moment, number, plural, resources} from "./format.js";
import {badge, choices, empty, link, pager, searchBox, table, titleBar} from "./parts.js";

const PER_PAGE = 50;
const STATES = {"": "All", running: "Running", pending: "Pending", succeeded: "Succeeded", failed: "Failed",
    cancelled: "Cancelled"};

/** @param {Job} job */
export function jobBadge(job) {
    const held = job.held && job.state === "pending";
    return badge(job.cancelling && job.finished_at === null ? "cancelling" : held ? "on_hold" : job.state);
}

/** @param {Job} job @returns {string} Such as "2 owners, 1 waiting". */
export function containerCounts({counts}) {
    return [
        counts.guaranteed && plural(counts.guaranteed, "owner"),
        counts.opportunistic && plural(counts.opportunistic, "borrower"),
        counts.pending && `${number(counts.pending)} waiting`,
        counts.succeeded && `${number(counts.succeeded)} succeeded`,
        counts.failed && `${number(counts.failed)} failed`,
        counts.cancelled && `${number(counts.cancelled)} cancelled`,
    ].filter(Boolean).join(", ");
}

/** @param {Job[]} jobs */
function list(jobs) {
    return table(jobs, job => job.id, [
        ["Job", "prose", job =>
            link("jobs", job.id, [h("span", {class: "id"}, job.id), " ", h("bdi", {}, job.name || "Unnamed")])],
        ["State", "", jobBadge],
        ["Containers", "prose wide-only", containerCounts],
        ["User", "wide-only", job => job.user],
        ["Queue", "wide-only", job => link("queues", job.queue)],
        ["Each asks for", "wide-only", job => resources(job.resources)],
        ["Submitted", "number wide-only", job => moment(job.submitted_at)],
    ]);
}

/** @returns {View} */
export function jobsView() {
    const search = searchBox("Name, user, queue or id");
    const filter = h("div");
    const rows = h("div", {class: "card"});
    return {
        element: h("div", {class: "stack"}, titleBar("Jobs", search.input, filter), rows),
        async load({q, state, after}) {
            /** @type {{jobs: Job[], next: string | null}} */
            const {jobs, next} = await get("jobs", {search: q, state, after, order: "newest", limit: PER_PAGE});
            const none = next ? "No match so far. Older jobs have not been searched yet."
                : q || state || after ? "No job matches."
                    : ["No jobs yet. Start one with ", h("code", {}, "sublet run"), "."];
            return () => {
                search.follow();
                patch(filter, choices("state", STATES));
                patch(rows, jobs.length ? list(jobs) : empty(none), pager(next));
            };
        },
    };
}
