/* Cores and GPUs from hwloc's synthetic and XML topologies. */
#include <errno.h>

#include "agent/host/topology.h"
#include "tests/unit/agent_host/rig.h"

#define SETS "cpuset=\"0x1\" complete_cpuset=\"0x1\" nodeset=\"0x1\" complete_nodeset=\"0x1\""
#define DEVICE(bus, class, vendor, inside)          \
    "<object type=\"PCIDev\" pci_busid=\"0000:" bus \
    ":02.0\" pci_type=\"" class " [" vendor ":0001] [0000:0000] 00\">" inside "</object>"
#define DRM(name) "<object type=\"OSDev\" name=\"" name "\" osdev_type=\"1\"/>"
#define CONSOLE DEVICE("02", "0300", "1002", DRM("card0"))
#define BUILT_IN DEVICE("00", "0300", "8086", DRM("renderD128"))

static struct gpu_list gpus_among(const char *devices)
{
    AUTO_FREE char *xml = xasprintf(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n"
        "<object type=\"Machine\" os_index=\"0\" " SETS " allowed_cpuset=\"0x1\" allowed_nodeset=\"0x1\">"
        "<object type=\"NUMANode\" os_index=\"0\" " SETS "/><object type=\"PU\" os_index=\"0\" " SETS "/>"
        "%s</object></topology>",
        devices);
    hwloc_topology_t topology;
    hwloc_topology_init(&topology);
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    assert_int_equal(hwloc_topology_set_xmlbuffer(topology, xml, (int)strlen(xml) + 1), 0);
    assert_int_equal(hwloc_topology_load(topology), 0);
    struct gpu_list gpus = topology_gpus(topology);
    hwloc_topology_destroy(topology);
    return gpus;
}

static void expect_gpus(const char *devices, int64_t count, const char *expected)
{
    struct gpu_list gpus = gpus_among(devices);
    struct err found;
    if (gpu_list_choose(&gpus, count, &found) == 0) {
        struct unit_set all = unit_set_parse("0-1023");
        AUTO_FREE char *names = gpu_list_names(&gpus, &all);
        err_set(&found, 0, "%s=%s", gpus.vendor ? gpus.vendor->variable : "none", names);
    }
    gpu_list_free(&gpus);
    assert_string_equal(found.message, expected);
}

static const char two_cards[] = BUILT_IN CONSOLE DEVICE("17", "0302", "10de", "")
    DEVICE("18", "0200", "10de", "") DEVICE("65", "0300", "10de", DRM("card1"));

static void only_devices_that_compute_are_gpus(void **state)
{
    (void)state;
    expect_gpus(two_cards, -1, "CUDA_VISIBLE_DEVICES=0,1");
    expect_gpus(BUILT_IN CONSOLE, -1, "none=");
    expect_gpus(CONSOLE DEVICE("17", "0380", "1002", DRM("renderD128"))
                    DEVICE("18", "1200", "1002", DRM("renderD129")),
                -1, "ROCR_VISIBLE_DEVICES=0,1");
    expect_gpus(BUILT_IN DEVICE("03", "0300", "8086", DRM("renderD129")), -1, "ZE_AFFINITY_MASK=1");
}

static void the_operator_has_the_last_word(void **state)
{
    (void)state;
    expect_gpus(two_cards, 0, "CUDA_VISIBLE_DEVICES=");
    expect_gpus(two_cards, 1, "CUDA_VISIBLE_DEVICES=0");
    expect_gpus("", 3, "CUDA_VISIBLE_DEVICES=0,1,2");
    expect_gpus("", 2000, "2000 GPUs are more than the limit of 1024 on a node");
    setenv("CUDA_VISIBLE_DEVICES", "MIG-a, MIG-b,1,-1,0", true);
    expect_gpus(two_cards, -1, "CUDA_VISIBLE_DEVICES=MIG-a,MIG-b,1");
    expect_gpus(two_cards, 4, "the node is to have 4 GPUs, but the agent's CUDA_VISIBLE_DEVICES names 3");
    expect_gpus("", -1, "none=");
    setenv("CUDA_VISIBLE_DEVICES", "1,1", true);
    expect_gpus(two_cards, -1, "CUDA_VISIBLE_DEVICES names the GPU 1 twice");
    unsetenv("CUDA_VISIBLE_DEVICES");
}

static void expect_cores(const char *synthetic, const char *allowed, const char *expected)
{
    hwloc_topology_t topology;
    hwloc_topology_init(&topology);
    assert_int_equal(hwloc_topology_set_synthetic(topology, synthetic), 0);
    assert_int_equal(hwloc_topology_load(topology), 0);
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(cpus, allowed);
    core_list cores = topology_cores(topology, cpus);
    char found[256] = "";
    ARRAY_FOREACH (core, &cores)
        text_append(found, sizeof found, "%u:%s ", core->numa_node, unit_set_text(&core->cpus).text);
    assert_string_equal(found, expected);
    ARRAY_FREE(&cores);
    hwloc_bitmap_free(cpus);
    hwloc_topology_destroy(topology);
}

static void cores_have_their_threads_and_their_numa_node(void **state)
{
    (void)state;
    expect_cores("pack:2 numa:1 core:2 pu:2", "0-7", "0:0-1 0:2-3 1:4-5 1:6-7 ");
    expect_cores("pack:2 numa:1 core:2 pu:2(indexes=0,4,1,5,2,6,3,7)", "1-7", "0:4 0:1,5 1:2,6 1:3,7 ");
    expect_cores("pu:2", "0-1", "0:0 0:1 ");
}

int main(void)
{
    unsetenv("CUDA_VISIBLE_DEVICES");
    unsetenv("ROCR_VISIBLE_DEVICES");
    unsetenv("ZE_AFFINITY_MASK");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_devices_that_compute_are_gpus),
        cmocka_unit_test(the_operator_has_the_last_word),
        cmocka_unit_test(cores_have_their_threads_and_their_numa_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
