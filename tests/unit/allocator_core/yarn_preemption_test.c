/* Who is demoted. The P, D and Q cases re-express numbers from Apache Hadoop's tests (Apache-2.0). Where
 * YARN's answer differs, a comment gives it and docs/from-yarn.md says why. */
#include "tests/unit/allocator_core/queues.h"

enum { APPS_MAX = 9 };

struct preemption_case {
    const char *name, *cluster, *tree;
    bool masters; /* Each app's first container is one. */
    struct app {
        const char *queue, *user, *size;
        int32_t priority;
        uint32_t runs, asks;
        uint32_t demoted, gains; /* The outcome. */
    } apps[APPS_MAX];
};

#define ONE UNITS(1)
#define HALF "cpus=0.5,memory=1G"

static const struct preemption_case BETWEEN_QUEUES[] = {
    {"P1",
     UNITS(100),
     "a 10%; b 40%; c 20%; d 30%",
     false,
     {{"a", "u", ONE, 1, 30, 20, 10, 0}, {"b", "u", ONE, 1, 60, 5, 0, 0}, {"c", "u", ONE, 1, 10, 20, 0, 10}}},
    {"P2",
     UNITS(100),
     "a 40%; b 40% max:45%; c 20%",
     false,
     {{"a", "u", ONE, 1, 55, 10, 0, 0}, {"b", "u", ONE, 1, 45, 10, 0, 0}}},
    {"P3",
     UNITS(100),
     "a 40%; b 40%; c 20%",
     false,
     {{"a", "u", ONE, 1, 55, 10, 0, 0}, {"b", "u", ONE, 1, 45, 10, 0, 0}}},
    /* YARN: none, inside its dead zone. The cluster is as large as the use that the source states. */
    {"P4",
     UNITS(103),
     "a " UNITS(40) "; b " UNITS(40) "; c " UNITS(20),
     false,
     {{"a", "u", ONE, 1, 39, 10, 0, 1}, {"b", "u", ONE, 1, 43, 0, 1, 0}, {"c", "u", ONE, 1, 21, 0, 0, 0}}},
    {"P6",
     UNITS(100),
     "a 55%; b 25% unpreemptable; c 20%",
     false,
     {{"a", "u", ONE, 1, 0, 10, 0, 10}, {"b", "u", ONE, 1, 54, 0, 0, 0}, {"c", "u", ONE, 1, 46, 0, 10, 0}}},
    {"P7",
     UNITS(200),
     "a 50%; a.b 50%; a.c 50%; d 50%; d.e 10%; d.f 90%",
     false,
     {{"a.b", "u", ONE, 1, 60, 0, 10, 0},
      {"a.c", "u", ONE, 1, 50, 0, 0, 0},
      {"d.e", "u", ONE, 1, 90, 0, 0, 0},
      {"d.f", "u", ONE, 1, 0, 10, 0, 10}}},
    {"P9",
     UNITS(100),
     "a 50%; b 50%",
     true,
     {{"a", "u", ONE, 1, 25, 20, 0, 0},
      {"a", "u", ONE, 1, 25, 0, 2, 0},
      {"a", "u", ONE, 1, 25, 0, 24, 0},
      {"a", "u", ONE, 1, 25, 0, 24, 0},
      {"b", "u", ONE, 1, 0, 50, 0, 50}}},
    {"P10",
     UNITS(100),
     "a 10% masters:100; b 90%",
     true,
     {{"a", "u", UNITS(5), 1, 5, 4, 4, 0},
      {"a", "u", UNITS(5), 1, 5, 0, 4, 0},
      {"a", "u", UNITS(5), 1, 5, 0, 5, 0},
      {"a", "u", UNITS(5), 1, 5, 0, 5, 0},
      {"b", "u", UNITS(5), 1, 0, 18, 0, 18}}},
    /* YARN, with balancing on: 7 and 17, which lifts a above its guarantee. */
    {"P12",
     UNITS(100),
     "a 30%; b 30%; c 30%; d 10%",
     true,
     {{"a", "u", ONE, 1, 10, 30, 0, 20},
      {"b", "u", ONE, 1, 40, 30, 5, 0},
      {"c", "u", ONE, 1, 50, 30, 15, 0}}},
    {"D1",
     "cpus=200,memory=100G",
     "a 50%; b 50%",
     true,
     {{"a", "u", "cpus=4,memory=2G", 1, 20, 15, 0, 5}, {"b", "u", "cpus=4,memory=2G", 1, 30, 12, 5, 0}}},
    {"D2",
     "cpus=50,memory=100G",
     "a 50%; b 50% max:50%",
     true,
     {{"a", "u", "cpus=1,memory=2G", 1, 50, 0, 1, 0}, {"b", "u", "cpus=1,memory=2G", 1, 0, 1, 0, 1}}},
    /* The source guarantees a 7 CPUs, above its maximum. Of two equal donors, the newer work gives. */
    {"D3",
     "cpus=18,memory=30G,gpu=6",
     "a cpus=6,memory=10G,gpu=2 max:cpus=6,memory=10G,gpu=3; "
     "b cpus=6,memory=10G,gpu=2 max:cpus=6,memory=10G,gpu=3; "
     "c cpus=5,memory=10G,gpu=2 max:cpus=6,memory=10G,gpu=2",
     true,
     {{"a", "u", UNITS(2) ",gpu=1", 1, 3, 0, 0, 0},
      {"b", "u", UNITS(2) ",gpu=1", 1, 3, 0, 1, 0},
      {"c", "u", ONE ",gpu=1", 1, 0, 1, 0, 1}}},
};

/* Where the source leaves room free, queue "rest" takes it for good, so that the others cannot grow. */
static const struct preemption_case INSIDE_A_QUEUE[] = {
    /* YARN: 7 and 1, its cap for a round. */
    {"Q1",
     UNITS(100),
     "a 11%; b 40% masters:100; c 20%; d 29%; rest unpreemptable",
     true,
     {{"a", "u", ONE, 1, 6, 25, 0, 0},
      {"a", "u", ONE, 1, 5, 25, 0, 0},
      {"b", "u", ONE, 4, 34, 20, 19, 0},
      {"b", "u", ONE, 4, 2, 10, 1, 0},
      {"b", "u", ONE, 5, 1, 10, 0, 10},
      {"b", "u", ONE, 6, 1, 10, 0, 10},
      {"c", "u", ONE, 1, 10, 10, 0, 0},
      {"d", "u", ONE, 1, 20, 0, 0, 0},
      {"rest", "u", ONE, 1, 21, 0, 0, 0}}},
    /* YARN: none in a, which is below its threshold, and 30 in b, its cap for a round. */
    {"Q2",
     UNITS(100),
     "a 40%; b 60%; rest unpreemptable",
     true,
     {{"a", "u", ONE, 1, 5, 25, 5, 0},
      {"a", "u", ONE, 2, 5, 25, 0, 5},
      {"b", "u", ONE, 4, 40, 20, 40, 0},
      {"b", "u", ONE, 6, 5, 100, 0, 40},
      {"rest", "u", ONE, 1, 45, 0, 0, 0}}},
    {"Q3",
     UNITS(100),
     "a 60%; b 40%",
     true,
     {{"a", "u", ONE, 1, 30, 10, 11, 0},
      {"a", "u", ONE, 1, 10, 20, 9, 0},
      {"a", "u", ONE, 2, 20, 20, 0, 20},
      {"b", "u", ONE, 4, 20, 20, 0, 0},
      {"b", "u", ONE, 4, 20, 100, 0, 0}}},
    /* YARN: none in a, and 14 in b, stopping one above the limit. */
    {"Q4",
     UNITS(100),
     "a 60%; b 40%; rest unpreemptable",
     true,
     {{"a", "u", ONE, 1, 5, 25, 5, 0},
      {"a", "u", ONE, 2, 5, 25, 0, 5},
      {"b", "u1", ONE, 4, 35, 20, 15, 0},
      {"b", "u2", ONE, 6, 5, 30, 0, 15},
      {"rest", "u", ONE, 1, 50, 0, 0, 0}}},
    {"Q6", UNITS(100), "a 100%", true, {{"a", "u1", ONE, 1, 100, 0, 0, 0}, {"a", "u1", ONE, 1, 0, 30, 0, 0}}},
    /* YARN: 9. */
    {"Q7",
     UNITS(100),
     "a 100%",
     true,
     {{"a", "u1", ONE, 1, 60, 10, 10, 0}, {"a", "u2", ONE, 1, 40, 10, 0, 10}}},
    {"Q8",
     UNITS(100),
     "a 100% min_user:50",
     true,
     {{"a", "u1", ONE, 1, 50, 0, 0, 0}, {"a", "u2", ONE, 1, 50, 0, 0, 0}, {"a", "u3", ONE, 5, 0, 10, 0, 0}}},
    {"Q8 with no floor",
     UNITS(100),
     "a 100%",
     true,
     {{"a", "u1", ONE, 1, 50, 0, 5, 0}, {"a", "u2", ONE, 1, 50, 0, 5, 0}, {"a", "u3", ONE, 5, 0, 10, 0, 10}}},
    /* YARN: 3. At 51, u1 is still over, and u2's last ask fits wholly inside its limit of 50. */
    {"Q9",
     UNITS(100),
     "a 100%",
     true,
     {{"a", "u1", UNITS(3), 1, 20, 3, 4, 0}, {"a", "u2", ONE, 1, 40, 10, 0, 10}}},
    /* YARN: 3 and 1, its cap for a round. Containers have half a CPU, to add up to the stated use. */
    {"Q10",
     "cpus=50,memory=100G",
     "a 10%; b 40% masters:100; c 20%; d 30%; rest unpreemptable",
     true,
     {{"a", "u", HALF, 1, 5, 25, 0, 0},
      {"a", "u", HALF, 1, 5, 25, 0, 0},
      {"b", "u", HALF, 4, 36, 20, 19, 0},
      {"b", "u", HALF, 4, 2, 10, 1, 0},
      {"b", "u", HALF, 5, 1, 10, 0, 10},
      {"b", "u", HALF, 6, 1, 10, 0, 10},
      {"c", "u", HALF, 1, 10, 10, 0, 0},
      {"d", "u", HALF, 1, 20, 0, 0, 0},
      {"rest", "u", HALF, 1, 20, 0, 0, 0}}},
};

#define THIRDS(amount) "a " amount "; b " amount "; c " amount
#define FOUR_OF_TEN(size)                  \
    false,                                 \
    {                                      \
        {"a", "u", size, 0, 10, 0, 4, 0},  \
        {                                  \
            "c", "u", size, 0, 0, 10, 0, 4 \
        }                                  \
    }

/* YARN-8292: the donor is over its guarantee in one resource, and exactly at it in the other. */
static const struct preemption_case OVER_IN_ONE_RESOURCE[] = {
    {"memory", "cpus=60,memory=30G", THIRDS("cpus=20,memory=10G"), FOUR_OF_TEN("cpus=2,memory=3G")},
    {"cpus", "cpus=30,memory=60G", THIRDS("cpus=10,memory=20G"), FOUR_OF_TEN("cpus=3,memory=2G")},
    {"an unused resource", "cpus=60,memory=30G,gpu=9", THIRDS("cpus=20,memory=10G,gpu=3"),
     FOUR_OF_TEN("cpus=2,memory=3G")},
    {"an unused resource that nobody is guaranteed", "cpus=60,memory=30G,gpu=9", THIRDS("cpus=20,memory=10G"),
     FOUR_OF_TEN("cpus=2,memory=3G")},
    {"shares", "cpus=60,memory=30G,gpu=1", THIRDS("33.34%"), FOUR_OF_TEN("cpus=2,memory=3G")},
    {"the last countable", UNITS(90) ",x=60,y=30", THIRDS(UNITS(30) ",x=20,y=10"),
     FOUR_OF_TEN(ONE ",x=2,y=3")},
    {"the first countable", UNITS(90) ",y=30,x=60", THIRDS(UNITS(30) ",x=20,y=10"),
     FOUR_OF_TEN(ONE ",x=2,y=3")},
};

struct jobs {
    uint64_t running[APPS_MAX], asking[APPS_MAX];
};

static struct ask ask_of(const struct app *app, uint32_t count)
{
    return (struct ask){
        .size = app->size, .queue = app->queue, .user = app->user, .priority = app->priority, .count = count};
}

/* What an app runs is one job, and what it asks for is another. All the asks arrive together. */
static struct jobs play(struct world *world, const struct preemption_case *row, const char *spare_node)
{
    struct jobs jobs = {0};
    add_node(world, "n1", row->cluster);
    configure(world, row->tree);
    for (size_t i = 0; i < APPS_MAX; i++) {
        struct ask ask = ask_of(&row->apps[i], row->apps[i].runs);
        ask.master = row->masters;
        if (ask.count == 0)
            continue;
        jobs.running[i] = submit_ask(world, ask);
        assert_owners(world, jobs.running[i], ask.count);
    }
    if (spare_node)
        add_node(world, "n2", spare_node);
    for (size_t i = 0; i < APPS_MAX; i++) {
        struct ask ask = ask_of(&row->apps[i], row->apps[i].asks);
        ask.with_next = true;
        if (ask.count > 0)
            jobs.asking[i] = submit_ask(world, ask);
    }
    world_wait(world, 5000);
    return jobs;
}

static void test_demotions(void **state)
{
    const struct row_state *given = *state;
    const struct preemption_case *row = given->row;
    struct world *world = given->world;
    struct jobs jobs = play(world, row, NULL);
    uint64_t demoted = 0;
    for (size_t i = 0; i < APPS_MAX; i++) {
        const struct app *app = &row->apps[i];
        demoted += app->demoted;
        if (app->runs)
            assert_borrowers(world, jobs.running[i], app->demoted);
        if (app->runs > app->demoted && row->masters)
            assert_place(world, jobs.running[i], "owns on n1");
        if (app->asks)
            assert_owners(world, jobs.asking[i], app->gains);
    }
    assert_demotions(world, demoted);
    assert_int_equal(commands_sent(world, MESSAGE_STOP), 0);
}

static void test_a_queue_that_can_grow_demotes_nothing(void **state)
{
    const struct row_state *given = *state;
    const struct preemption_case *row = given->row;
    struct jobs jobs = play(given->world, row, UNITS(200));
    for (size_t i = 0; i < APPS_MAX; i++)
        if (row->apps[i].asks)
            assert_owners(given->world, jobs.asking[i], row->apps[i].asks);
    assert_demotions(given->world, 0);
}

int main(void)
{
    return RUN_TABLE(test_demotions, BETWEEN_QUEUES) + RUN_TABLE(test_demotions, INSIDE_A_QUEUE) +
           RUN_TABLE(test_a_queue_that_can_grow_demotes_nothing, INSIDE_A_QUEUE) +
           RUN_TABLE(test_demotions, OVER_IN_ONE_RESOURCE);
}
