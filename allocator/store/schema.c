/* The tables, and the checks before the first write. Enums are stored by name, and a time's column
 * names its unit. */
#include "allocator/store/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shared/text.h"

enum { APPLICATION_ID = 0x53626c74 }; /* "Sblt" */

#define SPEC_DEFINITION "cpu_milli INTEGER NOT NULL, memory_bytes INTEGER NOT NULL, countables TEXT NOT NULL"
#define CONTAINER_DEFINITION                                                                                \
    "job INTEGER NOT NULL, position INTEGER NOT NULL, attempt INTEGER NOT NULL, state TEXT NOT NULL,"       \
    "borrower INTEGER NOT NULL, node TEXT NOT NULL, pid INTEGER NOT NULL, stopping TEXT NOT NULL,"          \
    "evictions INTEGER NOT NULL, node_faults INTEGER NOT NULL, started_ms INTEGER NOT NULL,"                \
    "ended_ms INTEGER NOT NULL, reason TEXT NOT NULL, exit_code INTEGER NOT NULL, cpu_us INTEGER NOT NULL," \
    "peak_memory_bytes INTEGER NOT NULL, detail TEXT NOT NULL"

#define ADD_INTEGER(table, column) "ALTER TABLE " table " ADD COLUMN " column " INTEGER NOT NULL DEFAULT 0;"

/* Entry N takes the schema from version N to N + 1. Never edit one that has been released: add another. */
static const char *const migrations[] = {
    "CREATE TABLE totals (id INTEGER PRIMARY KEY CHECK (id = 1), last_job_id INTEGER NOT NULL,"
    "  last_reservation_id INTEGER NOT NULL, backup_ms INTEGER NOT NULL,"
    "  last_doubted_job_id INTEGER NOT NULL,"
    "  promotions INTEGER NOT NULL, demotions INTEGER NOT NULL, evictions INTEGER NOT NULL,"
    "  harvested_cpu_us INTEGER NOT NULL, wasted_cpu_us INTEGER NOT NULL);"

    "CREATE TABLE nodes (name TEXT PRIMARY KEY, public_key BLOB NOT NULL, state TEXT NOT NULL,"
    "  version TEXT NOT NULL, epoch TEXT NOT NULL, " SPEC_DEFINITION ", labels TEXT NOT NULL,"
    "  isolation TEXT NOT NULL, lend TEXT NOT NULL, max_ratio_percent INTEGER NOT NULL,"
    "  drained_by TEXT NOT NULL, drain_reason TEXT NOT NULL) WITHOUT ROWID;"

    "CREATE TABLE jobs (id INTEGER PRIMARY KEY, user TEXT NOT NULL, queue TEXT NOT NULL, class TEXT NOT NULL,"
    "  priority INTEGER NOT NULL, requeue INTEGER NOT NULL, state TEXT NOT NULL, cancelling INTEGER NOT NULL,"
    "  container_count INTEGER NOT NULL, pending INTEGER NOT NULL, guaranteed INTEGER NOT NULL,"
    "  opportunistic INTEGER NOT NULL, succeeded INTEGER NOT NULL, failed INTEGER NOT NULL,"
    "  cancelled INTEGER NOT NULL, submitted_ms INTEGER NOT NULL, started_ms INTEGER NOT NULL,"
    "  finished_ms INTEGER NOT NULL, master INTEGER NOT NULL, master_result TEXT NOT NULL,"
    "  labels TEXT NOT NULL, reservation INTEGER NOT NULL, revision INTEGER NOT NULL DEFAULT 1);"
    "CREATE TABLE purges (job INTEGER PRIMARY KEY);"
    "CREATE INDEX jobs_by_end ON jobs (finished_ms) WHERE finished_ms > 0;"
    "CREATE INDEX jobs_by_state ON jobs (state, id);"
    "CREATE INDEX jobs_by_user ON jobs (user, state, id);"
    "CREATE INDEX jobs_by_queue ON jobs (queue, state, id);"

    "CREATE TABLE submissions (job INTEGER PRIMARY KEY, name TEXT, user TEXT NOT NULL, idempotency_key TEXT,"
    "  digest BLOB);"
    "CREATE INDEX submissions_by_key ON submissions (user, idempotency_key) WHERE idempotency_key NOT NULL;"

    "CREATE TABLE batches (job INTEGER NOT NULL, first_index INTEGER NOT NULL, next_index INTEGER NOT NULL,"
    "  end_index INTEGER NOT NULL, cancelled INTEGER NOT NULL, " SPEC_DEFINITION ","
    "  PRIMARY KEY (job, first_index)) WITHOUT ROWID;"

    /* Apart from its batch, which is rewritten at every start. Each string in a blob ends with a NUL. */
    "CREATE TABLE programs (job INTEGER NOT NULL, first_index INTEGER NOT NULL, arguments BLOB,"
    "  variables BLOB, directory TEXT, idempotency_key TEXT, digest BLOB, PRIMARY KEY (job, first_index));"
    "CREATE INDEX programs_by_key ON programs (job, idempotency_key) WHERE idempotency_key NOT NULL;"

    "CREATE TABLE containers (" CONTAINER_DEFINITION ", PRIMARY KEY (job, position)) WITHOUT ROWID;"
    "CREATE TABLE attempts (" CONTAINER_DEFINITION ", PRIMARY KEY (job, position, attempt)) WITHOUT ROWID;"

    "CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, time_ms INTEGER NOT NULL, kind TEXT NOT NULL,"
    "  job INTEGER NOT NULL, position INTEGER NOT NULL, attempt INTEGER NOT NULL,"
    "  about_container INTEGER NOT NULL, node TEXT NOT NULL, detail TEXT NOT NULL);"
    "CREATE INDEX events_by_job ON events (job, id);"

    "CREATE TABLE tokens (id INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT NOT NULL, admin INTEGER NOT NULL,"
    "  created_ms INTEGER NOT NULL, expires_ms INTEGER NOT NULL DEFAULT 0, hash BLOB NOT NULL UNIQUE);"
    "CREATE INDEX tokens_by_user ON tokens (user, id);"

    "CREATE TABLE reservations (id INTEGER PRIMARY KEY, user TEXT NOT NULL, queue TEXT NOT NULL,"
    "  state TEXT NOT NULL, name TEXT NOT NULL, arrival_s INTEGER NOT NULL, deadline_s INTEGER NOT NULL,"
    "  period_s INTEGER NOT NULL, stage_order TEXT NOT NULL, start_s INTEGER NOT NULL,"
    "  end_s INTEGER NOT NULL, booked_ms INTEGER NOT NULL, finished_ms INTEGER NOT NULL);"
    "CREATE INDEX reservations_by_end ON reservations (finished_ms) WHERE finished_ms > 0;"
    "CREATE INDEX reservations_by_state ON reservations (state, id);"
    "CREATE TABLE stages (reservation INTEGER NOT NULL, position INTEGER NOT NULL, " SPEC_DEFINITION ","
    "  count INTEGER NOT NULL, gang INTEGER NOT NULL, duration_s INTEGER NOT NULL,"
    "  PRIMARY KEY (reservation, position)) WITHOUT ROWID;"
    "CREATE TABLE slots (reservation INTEGER NOT NULL, position INTEGER NOT NULL, stage INTEGER NOT NULL,"
    "  count INTEGER NOT NULL, start_s INTEGER NOT NULL, PRIMARY KEY (reservation, position)) WITHOUT ROWID;",

    "ALTER TABLE totals ADD COLUMN owners_killed INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE totals ADD COLUMN owner_killed_ms INTEGER NOT NULL DEFAULT 0;"
    "CREATE INDEX events_of_lending ON events (id) WHERE kind IN ('promoted', 'demoted', 'evicted');"
    "CREATE TABLE samples (step_s INTEGER NOT NULL, time_s INTEGER NOT NULL, series TEXT NOT NULL,"
    "  count INTEGER NOT NULL, cpu_milli_sum INTEGER NOT NULL, memory_mib_sum INTEGER NOT NULL,"
    "  PRIMARY KEY (step_s, time_s, series)) WITHOUT ROWID;",

    /* clang-format off */
    ADD_INTEGER("jobs", "max_parallel")
    ADD_INTEGER("jobs", "retries")
    "ALTER TABLE jobs ADD COLUMN retry_delay_ms INTEGER NOT NULL DEFAULT 2000;"
    ADD_INTEGER("jobs", "time_limit_ms")
    ADD_INTEGER("jobs", "warn_signal")
    ADD_INTEGER("jobs", "has_grace")
    ADD_INTEGER("jobs", "grace_ms")
    ADD_INTEGER("jobs", "exclusive_cores")
    ADD_INTEGER("jobs", "has_terms")
    ADD_INTEGER("jobs", "held")
    ADD_INTEGER("jobs", "awaiting")
    ADD_INTEGER("jobs", "input_passed")
    ADD_INTEGER("jobs", "failed_dependency")
    ADD_INTEGER("containers", "retries")
    ADD_INTEGER("attempts", "retries")

    /* Over the job's rows in `attempts`. */
    ADD_INTEGER("jobs", "ended_attempts")
    ADD_INTEGER("jobs", "run_ms")
    ADD_INTEGER("jobs", "cpu_us")
    ADD_INTEGER("jobs", "peak_memory_bytes")
    "UPDATE jobs SET (ended_attempts, run_ms, cpu_us, peak_memory_bytes) = (SELECT count(*),"
    "  CAST(total(max(0, ended_ms - started_ms) * (started_ms > 0)) AS INTEGER),"
    "  CAST(total(cpu_us) AS INTEGER), ifnull(max(peak_memory_bytes), 0) FROM attempts WHERE job = jobs.id);"

    ADD_INTEGER("programs", "has_items")
    ADD_INTEGER("programs", "slurm_variables")
    ADD_INTEGER("programs", "input")
    ADD_INTEGER("programs", "input_empty")
    "ALTER TABLE programs ADD COLUMN output_pattern TEXT;"
    "ALTER TABLE programs ADD COLUMN error_pattern TEXT;"
    "ALTER TABLE programs ADD COLUMN script TEXT;"
                                                   /* clang-format on */

                                                   /* A row holds a run of items, each with its NUL. */
                                                   "CREATE TABLE items (job INTEGER NOT NULL, first_index "
                                                   "INTEGER NOT NULL, texts BLOB NOT NULL,"
                                                   "  PRIMARY KEY (job, first_index));"
                                                   /* Each is a list with commas between its parts. */
                                                   "CREATE TABLE terms (job INTEGER PRIMARY KEY, ranges TEXT "
                                                   "NOT NULL, after_success TEXT NOT NULL,"
                                                   "  after_any TEXT NOT NULL, after_failure TEXT NOT NULL, "
                                                   "nodes TEXT NOT NULL, excluded TEXT NOT NULL);",
};

enum { SCHEMA_VERSION = COUNT_OF(migrations) };

int schema_migrate(struct database *database, const char *const *steps, int64_t version, int64_t target,
                   struct err *err)
{
    for (; version < target; version++) {
        AUTO_FREE char *script = xasprintf(
            "BEGIN IMMEDIATE; %s PRAGMA application_id = %d; PRAGMA user_version = %" PRId64 "; COMMIT",
            steps[version], APPLICATION_ID, version + 1);
        int rc = database_script(database, script, err);
        if (rc < 0)
            return err_wrap(err, rc, "set up schema version %" PRId64, version + 1);
    }
    return 0;
}

static int create_empty_file(const char *path, struct err *err)
{
    /* SQLite gives its own files beside this one the same mode. */
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    return fd < 0 ? err_errno(err, "create %s", path) : 0;
}

static int rename_durably(const char *from, const char *to, struct err *err)
{
    AUTO_FREE char *copy = xstrdup(to);
    AUTO_CLOSE int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || rename(from, to) < 0 || fsync(folder) < 0)
        return err_errno(err, "rename %s", from);
    return 0;
}

/* Built under another name, so that an empty file under the real one can only mean damage. */
static int create(const char *path, struct err *err)
{
    AUTO_FREE char *log = xasprintf("%s-wal", path);
    struct stat status;
    if (stat(log, &status) == 0 && status.st_size > 0)
        return err_set(err, -EINVAL, "it is missing, but its log %s is there: put it back, or remove the log",
                       log);
    AUTO_FREE char *draft = xasprintf("%s.new", path);
    struct database database = {0};
    int rc = create_empty_file(draft, err);
    if (rc == 0)
        rc = database_open(&database, draft, err);
    if (rc == 0)
        rc = schema_migrate(&database, migrations, 0, SCHEMA_VERSION, err);
    database_close(&database);
    return rc < 0 ? rc : rename_durably(draft, path, err);
}

static int read_version(struct database *database, int64_t *version, struct err *err)
{
    struct query query = PLAIN_QUERY(
        database, "SELECT application_id, user_version FROM pragma_application_id, pragma_user_version");
    bool ours = query_next(&query) && column_integer(&query) == APPLICATION_ID;
    *version = ours ? column_integer(&query) : 0;
    int rc = query_close(&query, err);
    if (rc < 0)
        return rc;
    if (*version < 1)
        return err_set(err, -EINVAL, "it is not a Sublet database");
    if (*version > SCHEMA_VERSION)
        return err_set(err, -EPROTO,
                       "a newer Sublet wrote it: its schema is version %" PRId64
                       ", and this one reads up to %d",
                       *version, SCHEMA_VERSION);
    return 0;
}

static int check_pages(struct database *database, struct err *err)
{
    char verdict[ERR_MESSAGE_MAX] = "";
    struct query query = PLAIN_QUERY(database, "PRAGMA quick_check(1)");
    if (query_next(&query))
        text_copy(verdict, sizeof verdict, column_text(&query));
    int rc = query_close(&query, err);
    if (rc < 0 || strcmp(verdict, "ok") == 0)
        return rc;
    const char *last_line = strrchr(verdict, '\n');
    return err_set(err, -EIO, "the file is damaged (%s)", last_line ? last_line + 1 : verdict);
}

int schema_open(struct database *database, const char *path, struct err *err)
{
    struct stat status;
    int rc = 0;
    if (stat(path, &status) < 0)
        rc = errno == ENOENT ? create(path, err) : err_errno(err, "look for it");
    else if (status.st_size == 0)
        rc = err_set(err, -EIO, "the file is damaged (it is empty)");
    if (rc == 0)
        rc = database_open(database, path, err);
    if (rc < 0)
        return rc;

    /* Closing would otherwise fold the log into a file that we refuse. */
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    int64_t version;
    rc = read_version(database, &version, err);
    if (rc == 0)
        rc = check_pages(database, err);
    if (rc == 0)
        rc = database_script(database,
                             "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                             "PRAGMA journal_size_limit = 16777216",
                             err);
    return rc < 0 ? rc : schema_migrate(database, migrations, version, SCHEMA_VERSION, err);
}

void schema_accept(struct database *database)
{
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
}
