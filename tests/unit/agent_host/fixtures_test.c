/* Reading machines that are only folders of files. */
#include <errno.h>

#include "agent/host/machine.h"
#include "agent/host/tree_usage.h"
#include "tests/unit/agent_host/rig.h"

struct fixture {
    char root[64]; /* Stands for /proc, and holds the cgroup mounts too. */
    struct cgroup cgroup;
    struct machine machine;
};

static const char meminfo[] = "MemTotalHuge: 1 kB\nMemTotal:       16777216 kB\nMemFree: 5 kB\n"
                              "MemAvailable_Soon: 7 kB\nMemAvailable:    4194304 kB\n";

static int set_up(void **state)
{
    struct fixture *fixture = *state = xcalloc(1, sizeof *fixture);
    text_copy(fixture->root, sizeof fixture->root, "/tmp/host-fixture-XXXXXX");
    assert_non_null(mkdtemp(fixture->root));
    write_file(fixture->root, "meminfo", meminfo);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    machine_close(&fixture->machine);
    cgroup_free(&fixture->cgroup);
    remove_folder(fixture->root);
    free(fixture);
    return 0;
}

static void describe(struct fixture *fixture, const char *allowed_cpus)
{
    hwloc_topology_t topology;
    hwloc_topology_init(&topology);
    assert_int_equal(hwloc_topology_set_synthetic(topology, "numa:2(memory=17179869184) pu:96"), 0);
    assert_int_equal(hwloc_topology_load(topology), 0);
    hwloc_bitmap_t affinity = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(affinity, allowed_cpus);
    struct err err;
    assert_int_equal(
        machine_describe(&fixture->machine, topology, affinity, fixture->root, &fixture->cgroup, &err), 0);
    hwloc_bitmap_free(affinity);
    hwloc_topology_destroy(topology);
}

static struct host_memory read_memory(struct fixture *fixture)
{
    struct host_memory memory;
    struct err err;
    assert_int_equal(machine_read_memory(&fixture->machine, &memory, &err), 0);
    return memory;
}

static struct host_sample read_cpu(struct fixture *fixture, const char *stat)
{
    write_file(fixture->root, "stat", stat);
    struct host_sample sample;
    struct err err;
    assert_int_equal(machine_read_cpu(&fixture->machine, &sample, &err), 0);
    return sample;
}

static void locate(struct fixture *fixture, const char *path)
{
    struct err err;
    cgroup_free(&fixture->cgroup);
    assert_int_equal(cgroup_locate(fixture->root, path, &fixture->cgroup, &err), 0);
}

/* Both versions show one state: under 1.5 CPUs and 4 GiB, 1 GiB of anonymous memory and 2.5 GiB of page
 * cache, of which 16 MiB is dirty. */
static void make_v1(struct fixture *fixture)
{
    const char *root = fixture->root;
    AUTO_FREE char *mounts =
        xasprintf("30 2 0:1 /box %s/cpu\\040acct rw shared:4 - cgroup cgroup rw,cpu,cpuacct\n"
                  "31 2 0:2 / %s/cpuset rw - cgroup cgroup rw,cpuset\n"
                  "32 2 0:3 / %s/memory rw - cgroup cgroup rw,memory\n"
                  "33 2 0:4 / %s/unified rw - cgroup2 cgroup2 rw\n",
                  root, root, root, root);
    write_file(root, "mountinfo", mounts);
    write_file(root, "cgroup", "4:memory:/a/b\n3:cpuset:/\n2:cpu,cpuacct:/box/b\n0::/\n");
    write_file(root, "cpu acct/cgroup.procs", "");
    write_file(root, "cpu acct/cpu.cfs_quota_us", "75000\n");
    write_file(root, "cpu acct/cpu.cfs_period_us", "50000\n");
    write_file(root, "cpu acct/b/cgroup.procs", "");
    write_file(root, "cpu acct/b/cpu.cfs_quota_us", "-1\n");
    write_file(root, "memory/a/cgroup.procs", "");
    write_file(root, "memory/a/memory.limit_in_bytes", "4294967296\n");
    write_file(root, "memory/a/memory.stat",
               "inactive_anon 0\ntotal_cache 2684354560\ntotal_dirty_new 99999999\ntotal_dirty 16777216\n"
               "total_inactive_anon_thp 5\ntotal_inactive_anon 805306368\ntotal_active_anon 268435456\n"
               "total_active_file 2147483648\ntotal_inactive_file 536870912\n");
    write_file(root, "memory/a/b/cgroup.procs", "");
    write_file(root, "memory/a/b/memory.limit_in_bytes", "9223372036854771712\n");
}

static void make_v2(struct fixture *fixture)
{
    const char *root = fixture->root;
    AUTO_FREE char *mounts = xasprintf("33 2 0:4 / %s/unified rw - cgroup2 cgroup2 rw,nsdelegate\n", root);
    write_file(root, "mountinfo", mounts);
    write_file(root, "cgroup", "0::/a/b\n");
    write_file(root, "unified/cgroup.procs", "");
    write_file(root, "unified/a/cgroup.procs", "");
    write_file(root, "unified/a/cpu.max", "150000 100000\n");
    write_file(root, "unified/a/memory.max", "4294967296\n");
    write_file(root, "unified/a/memory.stat",
               "file 2684354560\nfile_dirty_new 99999999\nfile_dirty 16777216\npagetables 2097152\n"
               "inactive_anon_thp 5\ninactive_anon 805306368\nactive_anon 268435456\n"
               "active_file 2147483648\ninactive_file 536870912\nslab_reclaimable 104857600\n");
    write_file(root, "unified/a/b/cgroup.procs", "");
    write_file(root, "unified/a/b/cpu.max", "max 100000\n");
    write_file(root, "unified/a/b/memory.max", "max\n");
}

static void both_versions_cap_capacity_and_agree_on_use(void **state)
{
    struct fixture *fixture = *state;
    for (int version = 1; version <= 2; version++) {
        (version == 1 ? make_v1 : make_v2)(fixture);
        locate(fixture, NULL);
        assert_int_equal(fixture->cgroup.version, version);
        machine_close(&fixture->machine);
        describe(fixture, "4-5");
        assert_int_equal(fixture->machine.capacity.cpu_milli, 1500);
        assert_int_equal(fixture->machine.capacity.memory_bytes, 4 * GIB);
        struct host_memory memory = read_memory(fixture);
        int64_t page_tables = version == 2 ? 2 * MIB : 0; /* All that they may differ by. */
        assert_int_equal(memory.ancestor_left_bytes, 3 * GIB - 16 * MIB - page_tables);
        assert_int_equal(memory.ancestor_limit_bytes, 4 * GIB);
    }
}

static void a_cgroup_can_be_named_three_ways(void **state)
{
    struct fixture *fixture = *state;
    make_v1(fixture);
    write_file(fixture->root, "memory/a/b/c/cgroup.procs", "");
    AUTO_FREE char *memory = xasprintf("%s/memory/a/b/c", fixture->root);
    AUTO_FREE char *cpu = xasprintf("%s/cpu acct/b", fixture->root);
    const char *names[] = {memory, "/a/b/c", "c"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        locate(fixture, names[i]);
        assert_string_equal(fixture->cgroup.directory[CONTROLLER_MEMORY], memory);
        assert_string_equal(fixture->cgroup.directory[CONTROLLER_CPU], cpu);
        assert_string_equal(fixture->cgroup.directory[CONTROLLER_CPUACCT], cpu);
        assert_null(fixture->cgroup.directory[CONTROLLER_PIDS]);
    }
    struct cgroup none;
    struct err err;
    assert_int_equal(cgroup_locate(fixture->root, "/nowhere", &none, &err), -ENOENT);
    assert_contains(err.message, "no cgroup /nowhere");
}

static void without_limits_capacity_is_the_affinity_and_all_memory(void **state)
{
    struct fixture *fixture = *state;
    describe(fixture, "4-5,190-300");
    assert_int_equal(fixture->machine.capacity.cpu_milli, 4000);
    assert_int_equal(fixture->machine.capacity.memory_bytes, 16 * GIB);
    assert_int_equal(read_memory(fixture).available_bytes, 4 * GIB);
    assert_int_equal(read_memory(fixture).ancestor_left_bytes, INT64_MAX);
}

static void the_zfs_cache_is_available_down_to_its_floor(void **state)
{
    struct fixture *fixture = *state;
    write_file(fixture->root, "spl/kstat/zfs/arcstats",
               "name type data\nc_min    4    536870912\nsize_x 4 1\nsize     4    8589934592\n");
    describe(fixture, "0");
    assert_int_equal(read_memory(fixture).available_bytes, 12 * GIB - 512 * MIB);
}

static void a_missing_reading_is_not_zero(void **state)
{
    struct fixture *fixture = *state;
    describe(fixture, "0");
    write_file(fixture->root, "pressure/memory",
               "some avg10=1.50 avg60=0.00 avg300=0.00 total=70\n"
               "full avg10=0.25 avg60=0.00 avg300=0.00 total=30\n");
    struct host_sample sample = read_cpu(fixture, "cpu0 1 0 0 0 0 0 0\n");
    assert_false(sample.cpu_stall.known);
    assert_true(sample.memory_stall.known && sample.memory_stall.some_percent == 1.5);
    assert_int_equal(sample.memory_stall.full_us, 30);
    write_file(fixture->root, "meminfo", "MemTotal: 5 kB\n");
    struct err err;
    assert_int_equal(machine_read_memory(&fixture->machine, &sample.memory, &err), -EINVAL);
}

static void guest_time_and_other_cpus_do_not_count(void **state)
{
    struct fixture *fixture = *state;
    describe(fixture, "0");
    read_cpu(fixture, "cpu  9 9 9 9\ncpu0 100 0 0 100 0 0 0 0 100 0\ncpu1 5 0 0 0 0 0 0 0 0 0\n");
    struct host_sample sample =
        read_cpu(fixture, "cpu  999 9 9 9\ncpu0 150 0 0 150 0 0 0 0 150 0\ncpu1 105 0 0 0 0 0 0 0 0 0\n");
    assert_int_equal(sample.machine_busy_us, 500000);
    assert_int_equal(sample.machine_cpu_milli, 1000);
}

static void hotplug_and_falling_counters_make_no_spike(void **state)
{
    struct fixture *fixture = *state;
    describe(fixture, "0-2");
    read_cpu(fixture, "cpu0 100 0 0 0 900 0 0\ncpu2 5000 0 0 0 0 0 0\n");
    struct host_sample sample = read_cpu(fixture, "cpu0 110 0 0 0 10 0 0\n");
    assert_int_equal(sample.machine_cpu_milli, 1000);
    assert_int_equal(sample.machine_busy_us, 100000);
    sample = read_cpu(fixture, "cpu0 105 0 0 0 10 0 0\ncpu2 4000 0 0 0 0 0 0\n");
    assert_int_equal(sample.machine_cpu_milli, 2000);
    assert_int_equal(sample.machine_busy_us, 100000);
    assert_int_equal(read_cpu(fixture, "cpu0 105 0 0 0 10 0 0\ncpu2 4000 0 1 0 0 0 0\n").machine_busy_us,
                     110000);
}

static void a_tree_is_found_and_weighed(void **state)
{
    const char *root = ((struct fixture *)*state)->root;
    write_file(root, "10/stat", "10 (shim) S 1 0 0 0 -1 0 0 0 0 0 1 1 0 0 20 0 1 0 500 0\n");
    write_file(root, "11/stat", "11 (a) R 1 (b) S 10 0 0 0 -1 0 0 0 0 0 3 4 5 6 20 0 1 0 501 0\n");
    write_file(root, "7/stat", "7 (c) S 11 0 0 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 502 0\n");
    write_file(root, "12/stat", "12 (other) S 1 0 0 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 503 0\n");
    process_list all = {0};
    process_list tree = {0};
    process_list_read(root, &all);
    process_list_descendants(&all, 10, &tree);
    assert_int_equal(tree.count, 2);
    assert_int_equal(tree.items[0].own_cpu_us, 70000);
    assert_int_equal(tree.items[0].reaped_cpu_us, 110000);
    assert_int_equal(tree.items[1].start_ticks, 502);

    const char *rollup =
        "Pss: 9000 kB\nPss_Dirty: 512 kB\nPss_Anon_Huge: 77 kB\nPss_Anon: 512 kB\nPss_File: 8488 kB\n";
    write_file(root, "11/smaps_rollup", rollup);
    write_file(root, "7/smaps_rollup", rollup);
    write_file(root, "11/status", "RssAnon:\t1024 kB\n");
    write_file(root, "7/status", "RssAnon:\t1024 kB\n");
    struct tree_usage usage = {0};
    assert_int_equal(tree_usage_measure(&usage, root, &(pid_list){.items = (pid_t[]){11, 7}, .count = 2}),
                     MIB);
    write_file(root, "7/status", "RssAnon:\t3072 kB\n");
    assert_int_equal(tree_usage_estimate(&usage, root), 3 * MIB);
    ARRAY_FREE(&usage.members);
    ARRAY_FREE(&all);
    ARRAY_FREE(&tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(both_versions_cap_capacity_and_agree_on_use, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_cgroup_can_be_named_three_ways, set_up, tear_down),
        cmocka_unit_test_setup_teardown(without_limits_capacity_is_the_affinity_and_all_memory, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(the_zfs_cache_is_available_down_to_its_floor, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_missing_reading_is_not_zero, set_up, tear_down),
        cmocka_unit_test_setup_teardown(guest_time_and_other_cpus_do_not_count, set_up, tear_down),
        cmocka_unit_test_setup_teardown(hotplug_and_falling_counters_make_no_spike, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_tree_is_found_and_weighed, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
