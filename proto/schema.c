/* The fields of every message, with their limits. */
#include "proto/schema.h"

#include "proto/json.h"
#include "shared/signals.h"
#include "shared/units.h"

enum { LIST_MAX = 1000 * 1000 };

#define RATIO_PERCENT_MAX INT64_C(1000000)

#define AT(parent, member) .offset = offsetof(parent, member), .size = sizeof(((parent *)0)->member)
#define IN_MESSAGE(member) AT(struct message, member)
#define COUNTED_BY(parent, member) .count_offset = offsetof(parent, member)
#define RANGE(low, high) .least = (low), .most = (high)
#define CHOICES(names, count) .choices = (names), .most = ((count)-1)

static const struct field id[] = {
    {"job", FIELD_INTEGER, AT(struct attempt_id, job), RANGE(0, JSON_INTEGER_MAX)},
    {"index", FIELD_INTEGER, AT(struct attempt_id, index), RANGE(0, INT32_MAX)},
    {"attempt", FIELD_INTEGER, AT(struct attempt_id, attempt), RANGE(1, INT32_MAX)},
    {0},
};

static const struct field usage[] = {
    {"cpu_milli", FIELD_MEASURE, AT(struct usage, cpu_milli), RANGE(0, CPU_MILLI_MAX)},
    {"memory_bytes", FIELD_MEASURE, AT(struct usage, memory_bytes), RANGE(0, SIZE_BYTES_MAX)},
    {0},
};

static const struct field signed_usage[] = {
    {"cpu_milli", FIELD_MEASURE, AT(struct usage, cpu_milli), RANGE(-CPU_MILLI_MAX, CPU_MILLI_MAX)},
    {"memory_bytes", FIELD_MEASURE, AT(struct usage, memory_bytes), RANGE(-SIZE_BYTES_MAX, SIZE_BYTES_MAX)},
    {0},
};

static const struct field countable[] = {
    {"name", FIELD_NAME, AT(struct countable, name)},
    {"count", FIELD_INTEGER, AT(struct countable, count), RANGE(0, COUNT_MAX)},
    {0},
};
static const struct field countable_item = {"countable", FIELD_TUPLE, .size = sizeof(struct countable),
                                            .inner = countable};

static const struct field spec[] = {
    {"cpu_milli", FIELD_INTEGER, AT(struct resource_spec, cpu_milli), RANGE(0, CPU_MILLI_MAX)},
    {"memory_bytes", FIELD_INTEGER, AT(struct resource_spec, memory_bytes), RANGE(0, SIZE_BYTES_MAX)},
    {"countables", FIELD_ARRAY, AT(struct resource_spec, countables),
     COUNTED_BY(struct resource_spec, countable_count), RANGE(0, COUNTABLES_MAX), .inner = &countable_item},
    {0},
};

static const struct field end[] = {
    {"reason", FIELD_CHOICE, AT(struct attempt_end, reason), CHOICES(end_reason_names, END_REASON_COUNT)},
    {"exit_code", FIELD_INTEGER, AT(struct attempt_end, exit_code), RANGE(-1, 255)},
    {"cpu_us", FIELD_MEASURE, AT(struct attempt_end, cpu_us), RANGE(0, JSON_INTEGER_MAX)},
    {"peak_memory_bytes", FIELD_MEASURE, AT(struct attempt_end, peak_memory_bytes), RANGE(0, SIZE_BYTES_MAX)},
    {"detail", FIELD_SENTENCE, AT(struct attempt_end, detail)},
    {0},
};

static const struct field label_item = {"label", FIELD_NAME, .size = NAME_SIZE};

static const struct field node[] = {
    {"name", FIELD_NAME, AT(struct node_description, name)},
    {"version", FIELD_TEXT, AT(struct node_description, version)},
    {"epoch", FIELD_TEXT, AT(struct node_description, epoch)},
    {"capacity", FIELD_OBJECT, AT(struct node_description, capacity), .inner = spec},
    {"labels", FIELD_ARRAY, AT(struct node_description, labels.names),
     COUNTED_BY(struct node_description, labels.count), RANGE(0, NODE_LABELS_MAX), .inner = &label_item},
    {"isolation", FIELD_CHOICE, AT(struct node_description, isolation),
     CHOICES(isolation_names, ISOLATION_COUNT)},
    {"lend", FIELD_CHOICE, AT(struct node_description, lend), CHOICES(lend_mode_names, LEND_MODE_COUNT)},
    {"max_ratio_percent", FIELD_INTEGER, AT(struct node_description, max_ratio_percent),
     RANGE(0, RATIO_PERCENT_MAX)},
    {0},
};
static const struct field node_item = {"node", FIELD_OBJECT, .size = sizeof(struct node_description),
                                       .inner = node};

static const struct field known[] = {
    {"id", FIELD_TUPLE, AT(struct known_attempt, id), .inner = id},
    {"borrower", FIELD_BOOL, AT(struct known_attempt, borrower)},
    {"pid", FIELD_INTEGER, AT(struct known_attempt, pid), RANGE(0, INT32_MAX)},
    {"end", FIELD_OBJECT, AT(struct known_attempt, end), .inner = end},
    {"time_limit_ms", FIELD_MEASURE, AT(struct known_attempt, time_limit_ms), RANGE(0, DURATION_MS_MAX)},
    {0},
};
static const struct field known_item = {"attempt", FIELD_OBJECT, .size = sizeof(struct known_attempt),
                                        .inner = known};

static const struct field hello[] = {
    {"node", FIELD_POINTER, IN_MESSAGE(hello.node), .inner = &node_item},
    {"attempts", FIELD_LIST, IN_MESSAGE(hello.attempts), COUNTED_BY(struct message, hello.attempt_count),
     RANGE(0, LIST_MAX), .inner = &known_item},
    {0},
};

static const struct field attempt_usage[] = {
    {"id", FIELD_TUPLE, AT(struct attempt_usage, id), .inner = id},
    {"used", FIELD_TUPLE, AT(struct attempt_usage, used), .inner = usage},
    {0},
};
static const struct field usage_item = {"usage", FIELD_TUPLE, .size = sizeof(struct attempt_usage),
                                        .inner = attempt_usage};

static const struct field miss_count[] = {
    {"judged", FIELD_MEASURE, AT(struct miss_count, judged), RANGE(0, JSON_INTEGER_MAX)},
    {"missed", FIELD_MEASURE, AT(struct miss_count, missed), RANGE(0, JSON_INTEGER_MAX)},
    {0},
};

static const struct field lending[] = {
    {"risk_ppm", FIELD_MEASURE, AT(struct lending_record, risk_ppm), RANGE(0, 1000000)},
    {"cpu", FIELD_TUPLE, AT(struct lending_record, cpu), .inner = miss_count},
    {"memory", FIELD_TUPLE, AT(struct lending_record, memory), .inner = miss_count},
    {"watched_ms", FIELD_MEASURE, AT(struct lending_record, watched_ms), RANGE(0, DURATION_MS_MAX)},
    {"mean_offer", FIELD_TUPLE, AT(struct lending_record, mean_offer), .inner = usage},
    {0},
};

static const struct field report[] = {
    {"seen", FIELD_INTEGER, IN_MESSAGE(report.launches_seen), RANGE(0, JSON_INTEGER_MAX)},
    {"pressure", FIELD_BOOL, IN_MESSAGE(report.pressure)},
    {"lendable", FIELD_TUPLE, IN_MESSAGE(report.lendable), .inner = signed_usage},
    {"peak", FIELD_TUPLE, IN_MESSAGE(report.predicted_peak), .inner = usage},
    {"lending", FIELD_OBJECT, IN_MESSAGE(report.lending), .inner = lending},
    {"owners", FIELD_TUPLE, IN_MESSAGE(report.owners_used), .inner = usage},
    {"borrowers", FIELD_TUPLE, IN_MESSAGE(report.borrowers_used), .inner = usage},
    {"outside", FIELD_TUPLE, IN_MESSAGE(report.outside_used), .inner = usage},
    {"waiting_owners", FIELD_MEASURE, IN_MESSAGE(report.waiting_owners), RANGE(0, LIST_MAX)},
    {"awaited_cpu", FIELD_MEASURE, IN_MESSAGE(report.awaited_cpu_milli), RANGE(0, INT32_MAX)},
    {"harvested_us", FIELD_MEASURE, IN_MESSAGE(report.harvested_cpu_us), RANGE(0, JSON_INTEGER_MAX)},
    {"usages", FIELD_LIST, IN_MESSAGE(report.usages), COUNTED_BY(struct message, report.usage_count),
     RANGE(0, LIST_MAX), .inner = &usage_item},
    {0},
};

static const struct field started[] = {
    {"id", FIELD_TUPLE, IN_MESSAGE(started.id), .inner = id},
    {"pid", FIELD_INTEGER, IN_MESSAGE(started.pid), RANGE(1, INT32_MAX)},
    {0},
};

static const struct field ended[] = {
    {"id", FIELD_TUPLE, IN_MESSAGE(ended.id), .inner = id},
    {"end", FIELD_OBJECT, IN_MESSAGE(ended.end), .inner = end},
    {0},
};

static const struct field starved[] = {{"id", FIELD_TUPLE, IN_MESSAGE(starved), .inner = id}, {0}};

static const struct field output[] = {
    {"request", FIELD_INTEGER, IN_MESSAGE(output.request), RANGE(0, JSON_INTEGER_MAX)},
    {"found", FIELD_BOOL, IN_MESSAGE(output.found)},
    {"ended", FIELD_BOOL, IN_MESSAGE(output.ended)},
    {"stdout", FIELD_BYTES, IN_MESSAGE(output.chunk[STREAM_STDOUT].bytes),
     COUNTED_BY(struct message, output.chunk[STREAM_STDOUT].length), RANGE(0, OUTPUT_CHUNK_MAX)},
    {"stderr", FIELD_BYTES, IN_MESSAGE(output.chunk[STREAM_STDERR].bytes),
     COUNTED_BY(struct message, output.chunk[STREAM_STDERR].length), RANGE(0, OUTPUT_CHUNK_MAX)},
    {0},
};

static const struct field health[] = {{"problem", FIELD_SENTENCE, IN_MESSAGE(health.problem)}, {0}};

static const struct field welcome[] = {{0}};

static const struct field refused[] = {{"cause", FIELD_SENTENCE, IN_MESSAGE(refused.cause)}, {0}};

static const struct field string_item = {"item", FIELD_STRING, .size = sizeof(char *)};

static const struct field terms[] = {
    {"time_limit_ms", FIELD_MEASURE, AT(struct stop_terms, time_limit_ms), RANGE(0, DURATION_MS_MAX)},
    {"warn_signal", FIELD_INTEGER, AT(struct stop_terms, warn_signal), RANGE(0, SIGNAL_MAX)},
    {"has_grace", FIELD_BOOL, AT(struct stop_terms, has_grace)},
    {"grace_ms", FIELD_MEASURE, AT(struct stop_terms, grace_ms), RANGE(0, DURATION_MS_MAX)},
    {0},
};

static const struct field launch[] = {
    {"id", FIELD_TUPLE, IN_MESSAGE(launch.id), .inner = id},
    {"borrower", FIELD_BOOL, IN_MESSAGE(launch.borrower)},
    {"master", FIELD_BOOL, IN_MESSAGE(launch.master)},
    {"priority", FIELD_INTEGER, IN_MESSAGE(launch.priority), RANGE(-INT32_MAX, INT32_MAX)},
    /* Not a name: the node's accounts decide, and "_apt" and "ann@example.org" can be among them. */
    {"user", FIELD_TEXT, IN_MESSAGE(launch.user)},
    {"request", FIELD_OBJECT, IN_MESSAGE(launch.request), .inner = spec},
    {"arguments", FIELD_LIST, IN_MESSAGE(launch.program.arguments),
     COUNTED_BY(struct message, launch.program.argument_count), RANGE(0, LIST_MAX), .inner = &string_item},
    {"variables", FIELD_LIST, IN_MESSAGE(launch.program.variables),
     COUNTED_BY(struct message, launch.program.variable_count), RANGE(0, LIST_MAX), .inner = &string_item},
    {"directory", FIELD_STRING, IN_MESSAGE(launch.program.directory)},
    {"script", FIELD_STRING, IN_MESSAGE(launch.program.script)},
    {"output", FIELD_STRING, IN_MESSAGE(launch.program.output_path)},
    {"error", FIELD_STRING, IN_MESSAGE(launch.program.error_path)},
    {"append_output", FIELD_BOOL, IN_MESSAGE(launch.program.append_output)},
    {"append_error", FIELD_BOOL, IN_MESSAGE(launch.program.append_error)},
    {"input", FIELD_BOOL, IN_MESSAGE(launch.program.input)},
    {"exclusive_cores", FIELD_BOOL, IN_MESSAGE(launch.exclusive_cores)},
    {"terms", FIELD_OBJECT, IN_MESSAGE(launch.terms), .inner = terms},
    {0},
};

static const struct field reclass[] = {
    {"id", FIELD_TUPLE, IN_MESSAGE(reclass.id), .inner = id},
    {"borrower", FIELD_BOOL, IN_MESSAGE(reclass.borrower)},
    {0},
};

static const struct field stop[] = {
    {"id", FIELD_TUPLE, IN_MESSAGE(stop.id), .inner = id},
    {"reason", FIELD_CHOICE, IN_MESSAGE(stop.reason), CHOICES(end_reason_names, END_REASON_COUNT)},
    {"detail", FIELD_SENTENCE, IN_MESSAGE(stop.detail)},
    {0},
};

static const struct field forget[] = {{"id", FIELD_TUPLE, IN_MESSAGE(forget), .inner = id}, {0}};

static const struct field read_output[] = {
    {"request", FIELD_INTEGER, IN_MESSAGE(read_output.request), RANGE(0, JSON_INTEGER_MAX)},
    {"id", FIELD_TUPLE, IN_MESSAGE(read_output.id), .inner = id},
    {"stdout", FIELD_MEASURE, IN_MESSAGE(read_output.offset[STREAM_STDOUT]), RANGE(0, JSON_INTEGER_MAX)},
    {"stderr", FIELD_MEASURE, IN_MESSAGE(read_output.offset[STREAM_STDERR]), RANGE(0, JSON_INTEGER_MAX)},
    {"wait_ms", FIELD_MEASURE, IN_MESSAGE(read_output.wait_ms), RANGE(0, DURATION_MS_MAX)},
    {0},
};

static const struct field signal_fields[] = {
    {"id", FIELD_TUPLE, IN_MESSAGE(signal.id), .inner = id},
    {"number", FIELD_INTEGER, IN_MESSAGE(signal.number), RANGE(1, SIGNAL_MAX)},
    {0},
};

static const struct field limit[] = {
    {"id", FIELD_TUPLE, IN_MESSAGE(limit.id), .inner = id},
    {"time_limit_ms", FIELD_MEASURE, IN_MESSAGE(limit.time_limit_ms), RANGE(0, DURATION_MS_MAX)},
    {0},
};

static const struct field input[] = {
    {"request", FIELD_INTEGER, IN_MESSAGE(input.request), RANGE(0, JSON_INTEGER_MAX)},
    {"id", FIELD_TUPLE, IN_MESSAGE(input.id), .inner = id},
    {"offset", FIELD_MEASURE, IN_MESSAGE(input.offset), RANGE(0, JSON_INTEGER_MAX)},
    {"bytes", FIELD_BYTES, IN_MESSAGE(input.bytes), COUNTED_BY(struct message, input.length),
     RANGE(0, INPUT_CHUNK_MAX)},
    {"end", FIELD_BOOL, IN_MESSAGE(input.end)},
    {"wait_ms", FIELD_MEASURE, IN_MESSAGE(input.wait_ms), RANGE(0, DURATION_MS_MAX)},
    {0},
};

static const struct field input_taken[] = {
    {"request", FIELD_INTEGER, IN_MESSAGE(input_taken.request), RANGE(0, JSON_INTEGER_MAX)},
    {"offset", FIELD_MEASURE, IN_MESSAGE(input_taken.offset), RANGE(0, JSON_INTEGER_MAX)},
    {"closed", FIELD_BOOL, IN_MESSAGE(input_taken.closed)},
    {0},
};

const struct message_schema message_schemas[MESSAGE_KIND_COUNT] = {
    [MESSAGE_HELLO] = {"hello", hello},           [MESSAGE_REPORT] = {"report", report},
    [MESSAGE_STARTED] = {"started", started},     [MESSAGE_ENDED] = {"ended", ended},
    [MESSAGE_STARVED] = {"starved", starved},     [MESSAGE_OUTPUT] = {"output", output},
    [MESSAGE_HEALTH] = {"health", health},        [MESSAGE_WELCOME] = {"welcome", welcome},
    [MESSAGE_REFUSED] = {"refused", refused},     [MESSAGE_LAUNCH] = {"launch", launch},
    [MESSAGE_RECLASS] = {"reclass", reclass},     [MESSAGE_STOP] = {"stop", stop},
    [MESSAGE_FORGET] = {"forget", forget},        [MESSAGE_READ_OUTPUT] = {"read_output", read_output},
    [MESSAGE_SIGNAL] = {"signal", signal_fields}, [MESSAGE_LIMIT] = {"limit", limit},
    [MESSAGE_INPUT] = {"input", input},           [MESSAGE_INPUT_TAKEN] = {"input_taken", input_taken},
};
