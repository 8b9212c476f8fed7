// One job: why it waits, its request against its use, a container's attempts and logs, and its events.
import {get, heldToken, request, sentenceOf} from "./api.js";
import {h, patch} from "./dom.js";
import {eventFeed} from "./events.js";
import {amount, amountOf, duration, moment, number, resources, words} from "./format.js";
import {containerCounts, jobBadge} from "./jobs.js";
import {logCard} from "./logs.js";
import {badge, card, choices, empty, labelled, link, meter, note, pager, table} from "./parts.js";
import {linkWith} from "./place.js";

const CONTAINERS_PER_PAGE = 20;
const LATEST_EVENTS = 15;
const STATES = {"": "All", running: "Running", failed: "Failed"};

/** @param {string} word @returns {string} As a shell would need it. */
function quoted(word) {
    return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`;
}

/** @param {string} view @param {string[]} names */
function links(view, names) {
    return names.length > 0 && names.map((name, i) => [i > 0 && ", ", link(view, name)]);
}

/** @param {Job} job */
function facts(job) {
    return card(null, null, labelled("facts", {
        User: job.user,
        Queue: link("queues", job.queue),
        Reservation: job.reservation && link("reservations", "", job.reservation),
        Class: words(job.class),
        "Each asks for": resources(job.resources),
        Containers: containerCounts(job),
        Array: job.array,
        "At most at once": job.max_parallel && number(job.max_parallel),
        "After success of": links("jobs", job.after),
        "After end of": links("jobs", job.after_any),
        "After failure of": links("jobs", job.after_failure),
        "Only on": links("nodes", job.nodes),
        "Never on": links("nodes", job.exclude),
        "Time limit": job.time_limit_s && duration(job.time_limit_s),
        Retries: job.retries > 0 && number(job.retries),
        "Output file": job.output || null,
        Submitted: moment(job.submitted_at),
        Finished: job.finished_at && moment(job.finished_at),
        "CPU time": job.cpu_seconds !== null && duration(job.cpu_seconds),
        "Peak memory": job.peak_memory_mib !== null && amount("memory_mib", job.peak_memory_mib),
    }), job.script && h("pre", {tabindex: 0}, job.script),
    job.command && job.command.length > 0 && h("pre", {}, job.command.map(quoted).join(" ")));
}

/** @param {Job} job @param {Reason[]} reasons */
function why(job, reasons) {
    if (job.message)
        return card("Why it was cancelled", null, h("div", {class: "reason"}, h("p", {}, job.message)));
    return reasons.length > 0 && card("Why it waits", null, reasons.map(reason =>
        h("div", {class: "reason"}, h("p", {}, reason.message), note(reason.remedy))));
}

/** @param {Attempt} attempt */
function role(attempt) {
    return attempt.class === "guaranteed" ? "owner" : "borrower";
}

/** What it uses, or once it has ended its mean CPU and its peak memory, against what it asked for.
 * @param {Job} job @param {Container} container @param {Measured} kind */
function use(job, container, kind) {
    const seconds = Number(container.finished_at) - Number(container.started_at);
    const ended = kind === "cpus" ? Number(container.cpu_seconds) / seconds : Number(container.peak_memory_mib);
    const used = container.state === "running" ? container.used[kind] : ended;
    const asked = job.resources[kind];
    if (!container.class || !Number.isFinite(used))
        return "–";
    if (job.master && container.index > 0) // Its master may have given it another size.
        return amount(kind, used);
    return [amountOf(kind, used, asked), meter(asked, {[`${role(container)}s`]: used})];
}

/** @param {Job} job @param {ContainerPage} page @param {number} chosen */
function containers(job, page, chosen) {
    return card("Containers",
        [note("Use against request. Of those that ended: mean CPU, peak memory."),
            job.count > 1 && choices("state", STATES)],
        page.containers.length === 0 ? empty("None.") : table(page.containers, ({index}) => index, [
            ["Index", "", ({index, item}) => [h("a",
                {class: "pick", href: linkWith({index, attempt: ""}), "aria-current": index === chosen && "true"}, index),
            item && h("bdi", {class: "item", title: item}, item)]],
            ["State", "", container => badge(container.state === "running" ? role(container) : container.state)],
            ["Node", "wide-only", ({node}) => node ? link("nodes", node) : "–"],
            ["CPU", "gauge", container => use(job, container, "cpus")],
            ["Memory", "gauge", container => use(job, container, "memory_mib")],
            ["Starts", "number wide-only", ({attempt}) => attempt],
            ["Evictions", "number wide-only", ({evictions}) => evictions],
        ]), pager(page.next, "First", "More"));
}

/** @param {Attempt} attempt */
function outcome({reason, exit_code: code, finished_at: end, message}) {
    const state = !end ? "running" : reason === "exited" ? "failed" : reason || "succeeded";
    return [badge(state), (message || reason === "exited") && note(message || `Exit code ${code}`)];
}

/** @param {Container} container */
function attempts(container) {
    const all = [...container.attempts, ...container.state === "running" ? [container] : []].reverse();
    const none = container.state === "pending" ? "It has not started." : "It never started.";
    return card(`Attempts of container ${container.index}`, container.item && h("bdi", {class: "note"}, container.item),
        all.length === 0 ? note(none) : table(all, ({attempt}) => attempt, [
            ["Attempt", "", ({attempt}) =>
                h("a", {class: "pick", href: linkWith({attempt}), title: "Show its logs"}, attempt)],
            ["As", "wide-only", attempt => words(role(attempt))],
            ["Node", "wide-only", ({node}) => node && link("nodes", node)],
            ["Started", "wide-only", attempt => moment(attempt.started_at)],
            ["Ran for", "wide-only", ({started_at: start, finished_at: end}) => start && end ? duration(end - start) : "–"],
            ["Peak memory", "wide-only", ({peak_memory_mib: peak}) => peak ? amount("memory_mib", peak) : "–"],
            ["Outcome", "prose", outcome],
        ]));
}

/** @param {string} id @param {HTMLElement} complaint */
function cancelButton(id, complaint) {
    const button = h("button", {type: "button", class: "danger"}, "Cancel job");
    button.addEventListener("click", async () => {
        if (!confirm(`Cancel job ${id}? Its running containers will be stopped.`))
            return;
        try {
            await request("DELETE", `jobs/${id}`);
            patch(complaint);
        } catch (error) {
            patch(complaint, sentenceOf(error));
        }
    });
    return button;
}

/** @param {string} id @returns {View} */
export function jobView(id) {
    const title = h("h1");
    const state = h("span");
    const complaint = h("p", {class: "bad", role: "alert"});
    const cancel = cancelButton(id, complaint);
    const details = h("div", {class: "stack"});
    const logs = logCard(id);
    const history = h("div");
    return {
        element: h("div", {class: "stack"}, h("div", {class: "bar"}, title, state, cancel), complaint, details,
            logs.element, history),
        async load(query) {
            const paging = {limit: CONTAINERS_PER_PAGE, after: query.after, state: query.state};
            /** @type {[Job, ContainerPage]} */
            const [job, page] = await Promise.all([get(`jobs/${id}`, {limit: 1}), get(`jobs/${id}/containers`, paging)]);
            const index = query.index ? Number(query.index) : (page.containers[0] || job.containers[0]).index;
            /** @type {[Container, {reasons: Reason[]}, {events: ClusterEvent[]}]} */
            const [container, {reasons}, {events}] = await Promise.all([get(`jobs/${id}/containers/${index}`),
                get(`jobs/${id}/why`), get("events", {job: id, order: "newest", limit: LATEST_EVENTS})]);
            return () => {
                patch(title, `Job ${id} `, h("bdi", {class: "muted"}, job.name));
                patch(state, jobBadge(job));
                cancel.hidden = !heldToken() || job.finished_at !== null || job.cancelling;
                patch(details, facts(job), why(job, reasons), containers(job, page, index), attempts(container));
                logs.follow(job, index, Number(query.attempt) || container.attempt);
                patch(history, events.length > 0 && card("Latest events", null, eventFeed(events)));
            };
        },
    };
}
