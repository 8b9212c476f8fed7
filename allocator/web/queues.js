// The views of the queue tree, and of one queue.
import {get} from "./api.js";
import {h, patch} from "./dom.js";
import {amountOf, number, resources} from "./format.js";
import {badge, card, empty, labelled, legend, link, meter, note, pager, table, titleBar} from "./parts.js";
import {linkTo} from "./place.js";

const QUEUES_PER_PAGE = 40; // Each leaf costs a request for its headroom.

/** @param {Queue} queue @returns {Promise<Headroom | null>} */
async function headroomOf(queue) {
    return queue.leaf && queue.state === "running" ? get("headroom", {queue: queue.name}) : null;
}

/** @param {Queue} queue @param {Measured} kind */
function gauge(queue, kind) {
    const [booked, owners, borrowers] = [queue.guarantee[kind], queue.allocated[kind], queue.borrowed[kind]];
    return [amountOf(kind, owners, booked), meter(Math.max(booked, owners + borrowers), {booked, owners, borrowers})];
}

/** @param {Queue} queue */
function branch(queue) {
    const parts = queue.name.split(".");
    return h("div", {class: queue.leaf ? "branch" : "branch parent", style: `--depth: ${parts.length - 1}`},
        link("queues", queue.name, parts[parts.length - 1]), queue.state !== "running" && [" ", badge(queue.state)]);
}

/** @returns {View} */
export function queuesView() {
    const element = h("div", {class: "stack"});
    return {
        element,
        async load(query) {
            /** @type {{queues: Queue[], next: string | null}} */
            const {queues, next} = await get("queues", {limit: QUEUES_PER_PAGE, after: query.after});
            const rows = await Promise.all(queues.map(async queue => ({...queue, room: await headroomOf(queue)})));
            return () => patch(element,
                titleBar("Queues", legend({booked: "Guarantee", owners: "Taken by owners", borrowers: "Borrowed"})),
                card(null, null,
                    table(rows, queue => `${queue.name} ${queue.state}`, [
                        ["Queue", "", branch],
                        ["CPU of guarantee", "gauge", queue => gauge(queue, "cpus")],
                        ["Memory of guarantee", "gauge wide-only", queue => gauge(queue, "memory_mib")],
                        ["Borrowed", "wide-only", queue => resources(queue.borrowed)],
                        ["Headroom", "prose", ({room}) => room && resources(room.headroom)],
                        ["Jobs", "number wide-only", queue => number(queue.jobs)],
                        ["Waiting", "number wide-only", queue => number(queue.pending_containers)],
                    ]),
                    note("Headroom is the guaranteed room that a user would get by asking now, without preemption."),
                    pager(next, "First", "More")));
        },
    };
}

/** @param {Queue} queue @param {Headroom | null} room */
function queueFacts(queue, room) {
    return labelled("facts", {
        Guarantee: resources(queue.guarantee),
        Maximum: resources(queue.maximum),
        "Taken by owners": resources(queue.allocated),
        Borrowed: resources(queue.borrowed),
        Reserved: queue.reservable && resources(queue.reserved),
        Headroom: room && resources(room.headroom),
        "More by preemption": room && resources(room.reclaimable),
        "Could borrow": room && resources(room.borrowable),
        Jobs: h("a", {href: linkTo("jobs", "", {q: queue.name})}, number(queue.jobs)),
        "Containers waiting": number(queue.pending_containers),
        Parent: queue.parent && link("queues", queue.parent),
    });
}

/** @param {string} name @returns {View} */
export function queueView(name) {
    const element = h("div", {class: "stack"});
    return {
        element,
        async load() {
            /** @type {Queue} */
            const queue = await get(`queues/${name}`);
            const room = await headroomOf(queue);
            return () => patch(element, titleBar(`Queue ${name}`, badge(queue.state)),
                card(null, null, queueFacts(queue, room)),
                queue.leaf && card("Users", null, queue.users.length === 0 ? empty("Nobody has a job here.") :
                    table(queue.users, user => user.user, [
                        ["User", "", ({user}) => h("a", {href: linkTo("jobs", "", {q: user})}, user)],
                        ["Jobs", "number", user => number(user.jobs)],
                        ["Owns", "gauge prose", user => resources(user.allocated)],
                        ["Borrows", "gauge wide-only", user => resources(user.borrowed)],
                        ["Share", "gauge prose", user => resources(user.limit)],
                    ])));
        },
    };
}
