// The cards that answer the first questions: what is booked, used and lent, what that gained, and who suffers.
import {h} from "./dom.js";
import {amount, brief, duration, moment, percent, plural, unitFor} from "./format.js";
import {card, labelled, legend, meter, note} from "./parts.js";
import {linkTo} from "./place.js";

const RECENT_S = 86400;

/** @param {string} title @param {Measured} kind @param {Load} load Of the cluster, or of one node. */
export function loadCard(title, kind, load) {
    const capacity = load.capacity[kind];
    const booked = load.guaranteed.allocated[kind];
    const owners = load.guaranteed.used[kind];
    const borrowers = load.opportunistic.used[kind];
    const unit = unitFor(kind, capacity);
    /** @param {number} value */
    const figure = value => brief(value / unit.size);
    return card([title, h("span", {class: "note"}, kind === "cpus" ? "" : ` in ${unit.name}`)],
        note(`of ${amount(kind, capacity)}`),
        labelled("figures", {
            Booked: figure(booked), Used: figure(owners + borrowers), Lent: figure(load.opportunistic.allocated[kind]),
        }),
        meter(capacity, {booked, owners, borrowers}),
        legend({
            owners: `Owners ${percent(owners, capacity)}`, borrowers: `Borrowers ${percent(borrowers, capacity)}`,
            booked: "Booked",
        }));
}

/** @param {Status} status */
export function gainCard({totals, opportunistic, watch}) {
    const gained = Math.max(0, totals.harvested_cpu_seconds - totals.wasted_cpu_seconds);
    return card("Lending gains", note(plural(opportunistic.containers, "borrower")),
        labelled("figures", {
            "CPU time": duration(gained), Promoted: brief(totals.promotions), Evicted: brief(totals.evictions),
        }),
        note(totals.wasted_cpu_seconds > 0 ? `After ${duration(totals.wasted_cpu_seconds)} lost to evictions.`
            : "No work was lost to evictions.",
        watch && ` ${plural(watch.nodes, "watching node")} could have lent ${duration(watch.harvestable_cpu_seconds)}.`));
}

/** @param {Status} status @param {number} now */
export function ownersCard({totals, guaranteed, waiting_owners: waiting}, now) {
    const killedAt = totals.owner_last_killed_at;
    const killed = killedAt !== null && now - killedAt < RECENT_S;
    const suffering = killed || waiting.containers > 0;
    const element = card("Owners", h("b", {class: suffering ? "bad" : "good"}, suffering ? "Suffering" : "Unharmed"),
        labelled("figures", {
            Running: brief(guaranteed.containers), "Short of CPU": brief(waiting.containers),
            Killed: brief(totals.owners_killed),
        }),
        note(waiting.containers > 0 && [h("a", {href: linkTo("nodes", "", {show: "trouble"})},
            `They wait for ${amount("cpus", waiting.cpus)}`), " that they booked. "],
        killedAt !== null && `The last was killed at ${moment(killedAt)}.`,
        killedAt === null && !suffering && "None waits for CPU that it booked."));
    element.classList.toggle("alarm", suffering);
    return element;
}
