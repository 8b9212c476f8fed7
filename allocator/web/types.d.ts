// The API's answers and Chart.js, as far as the dashboard uses them. Only `tsc` reads this file.

type Child = Node | string | number | false | null | undefined | Child[];
type Query = Record<string, string | number | undefined>;
interface Place { view: string; name: string; query: Record<string, string> }

interface View {
    element: HTMLElement;
    /** Fetches, and gives the function that draws. That is not called if the reader has moved on. */
    load(query: Place["query"]): Promise<() => void>;
    close?(): void;
}

type Measured = "cpus" | "memory_mib";
type Resources = Record<Measured, number> & Record<string, number>;
interface ClassLoad { containers: number; allocated: Resources; used: Resources }

interface Load extends Record<"capacity" | "lendable" | "held" | "outside_used", Resources> {
    guaranteed: ClassLoad;
    opportunistic: ClassLoad;
    waiting_owners: {containers: number; cpus: number};
}

interface Status extends Load {
    node_counts: Record<"ready" | "draining" | "lost", number>;
    silent_nodes: number;
    watch: {nodes: number; harvestable_cpu_seconds: number} | null;
    pending: {containers: number};
    totals: Record<"promotions" | "evictions" | "owners_killed" | `${"harvested" | "wasted"}_cpu_seconds`, number> &
        {owner_last_killed_at: number | null};
}

interface Point extends Record<"capacity" | "booked" | "owners" | "borrowers" | "outside", Resources> { time: number }
interface UseHistory { now: number; step_s: number; points: Point[] }

interface ClusterNode extends Load, Record<"state" | "version" | "isolation" | "lend", string> {
    connected: boolean;
    pressure: boolean;
    silent_seconds: number;
    labels: string[];
    predicted_peak: Resources;
    miss_rate: Record<"cpus" | "memory", number | null>;
    forecasts: Record<"cpus" | "memory", number>;
    drain: {reason: string | null} | null;
}

type MapNode = Record<"name" | "condition", string> &
    Record<`${"cpu" | "memory"}_${"booked" | "owners" | "borrowers"}`, number>;
interface Shade { label: string; tone: string; of(node: MapNode): number }

interface Queue extends Record<"guarantee" | "maximum" | "allocated" | "borrowed" | "reserved", Resources> {
    name: string;
    parent: string | null;
    state: string;
    leaf: boolean;
    reservable: boolean;
    jobs: number;
    pending_containers: number;
    users: ({user: string; jobs: number} & Record<"allocated" | "borrowed" | "limit", Resources>)[];
}

type Headroom = Record<"headroom" | "reclaimable" | "borrowable", Resources>;

interface Reservation extends Record<"id" | "user" | "queue" | "state", string> {
    name: string | null;
    at_risk: boolean;
    start: number;
    end: number;
    period_s: number;
    plan: {start: number; end: number; resources: Resources}[];
    peak: Resources;
    allocated: Resources;
}

interface Attempt extends Record<"class" | "node" | "reason" | "message", string | null>,
    Record<"exit_code" | "started_at" | "finished_at" | "cpu_seconds" | "peak_memory_mib", number | null> {
    attempt: number;
}

interface Container extends Attempt {
    index: number;
    state: string;
    evictions: number;
    item: string | null;
    used: Resources;
    attempts: Attempt[];
}

interface Job extends Record<"id" | "user" | "queue" | "state" | "class", string>,
    Record<"name" | "reservation" | "next" | "array" | "message", string | null>,
    Record<"max_parallel" | "time_limit_s" | "cpu_seconds" | "peak_memory_mib", number | null>,
    Record<"after" | "after_any" | "after_failure" | "nodes" | "exclude", string[]> {
    count: number;
    retries: number;
    held: boolean;
    cancelling: boolean;
    master: boolean;
    resources: Resources;
    counts: Record<"pending" | "guaranteed" | "opportunistic" | "succeeded" | "failed" | "cancelled", number>;
    submitted_at: number;
    finished_at: number | null;
    command?: string[];
    script?: string | null;
    output?: string | null;
    containers: Container[];
}

interface ContainerPage { containers: Container[]; next: string | null }

interface Reason { message: string; remedy: string }

interface ClusterEvent extends Record<"job" | "node" | "message", string | null> {
    id: string;
    kind: string;
    time: number;
    index: number | null;
}

interface ChartItem { parsed: {x: number; y: number}; dataset: {label: string}; dataIndex: number }

declare class Chart {
    static defaults: {font: {family: string}};
    constructor(canvas: HTMLCanvasElement, config: {type: string; data: object; options: object});
    update(): void;
    destroy(): void;
}
