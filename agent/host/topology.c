#include "agent/host/topology.h"

#include <errno.h>
#include <inttypes.h>

#include "agent/host/kernel_file.h"

enum { PCI_NVIDIA = 0x10de, PCI_AMD = 0x1002, PCI_INTEL = 0x8086 };
enum { PCI_DISPLAY = 0x03, PCI_ACCELERATOR = 0x12 }; /* Base classes. */

/* In order of preference, so that a processor's built-in graphics do not hide the cards. */
static const struct gpu_vendor vendors[] = {
    {PCI_NVIDIA, "CUDA_VISIBLE_DEVICES", {"CUDA_DEVICE_ORDER=PCI_BUS_ID"}},
    /* HIP applies these to what ROCr leaves. */
    {PCI_AMD, "ROCR_VISIBLE_DEVICES", {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"}},
    {PCI_INTEL,
     "ZE_AFFINITY_MASK",
     {"ZE_ENABLE_PCI_ID_DEVICE_ORDER=1", "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE"}},
};

core_list topology_cores(hwloc_topology_t topology, hwloc_const_bitmap_t cpus)
{
    core_list cores = {0};
    if (hwloc_bitmap_last(cpus) >= UNITS_MAX)
        return cores;
    hwloc_obj_t last = NULL;
    for (hwloc_obj_t thread = NULL; (thread = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, thread));) {
        if (!hwloc_bitmap_isset(cpus, thread->os_index))
            continue;
        hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, thread);
        if (!core || core != last) {
            hwloc_obj_t holder = thread; /* Of the nearest memory. */
            while (holder->memory_arity == 0 && holder->parent)
                holder = holder->parent;
            hwloc_obj_t memory = holder->memory_arity ? holder->memory_first_child : holder;
            ARRAY_ADD(&cores)->numa_node = (uint32_t)hwloc_bitmap_first(memory->nodeset);
        }
        last = core;
        unit_set_add(&cores.items[cores.count - 1].cpus, thread->os_index);
    }
    return cores;
}

/* A server's console chip has only "cardN". NVIDIA's driver may show nothing, unless hwloc has its plug-in.
 */
static bool can_compute(hwloc_obj_t device)
{
    for (hwloc_obj_t child = device->io_first_child; child; child = child->next_sibling)
        if (child->type == HWLOC_OBJ_OS_DEVICE && child->name &&
            (child->attr->osdev.type == HWLOC_OBJ_OSDEV_COPROC || strncmp(child->name, "renderD", 7) == 0 ||
             strncmp(child->name, "rsmi", 4) == 0))
            return true;
    return device->attr->pcidev.vendor_id == PCI_NVIDIA;
}

static struct gpu_list gpus_of(hwloc_topology_t topology, const struct gpu_vendor *vendor)
{
    struct gpu_list gpus = {0};
    int number = 0;
    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_pcidev(topology, device));) {
        const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
        int class = pci->class_id >> 8;
        if (pci->vendor_id != vendor->pci_id || (class != PCI_DISPLAY && class != PCI_ACCELERATOR) ||
            !can_compute(device))
            continue;
        bool built_in =
            vendor->pci_id == PCI_INTEL && pci->domain == 0 && pci->bus == 0; /* But it has a number. */
        if (!built_in) {
            gpus.vendor = vendor;
            ARRAY_PUSH(&gpus.names, xasprintf("%d", number));
        }
        number++;
    }
    return gpus;
}

struct gpu_list topology_gpus(hwloc_topology_t topology)
{
    struct gpu_list gpus = {0};
    for (size_t i = 0; i < COUNT_OF(vendors) && !gpus.vendor; i++)
        gpus = gpus_of(topology, &vendors[i]);
    return gpus;
}

static void keep_first(struct gpu_list *gpus, size_t count)
{
    while (gpus->names.count > count)
        free(gpus->names.items[--gpus->names.count]);
}

/* As CUDA reads it, the list ends at the first thing that names no device, such as -1 or NoDevFiles. */
static int take_list(struct gpu_list *gpus, const char *list, struct err *err)
{
    keep_first(gpus, 0);
    AUTO_FREE char *copy = xstrdup(list);
    for (char *rest, *name = strtok_r(copy, ", \t\r\n", &rest); name;
         name = strtok_r(NULL, ", \t\r\n", &rest)) {
        if (strspn(name, "0123456789") == 0 && strncmp(name, "GPU-", 4) != 0 && strncmp(name, "MIG-", 4) != 0)
            break;
        ARRAY_FOREACH (earlier, &gpus->names)
            if (strcmp(*earlier, name) == 0)
                return err_set(err, -EINVAL, "%s names the GPU %s twice", gpus->vendor->variable, name);
        ARRAY_PUSH(&gpus->names, xstrdup(name));
    }
    return 0;
}

int gpu_list_choose(struct gpu_list *gpus, int64_t count, struct err *err)
{
    if (!gpus->vendor && count <= 0)
        return 0;
    gpus->vendor = gpus->vendor ? gpus->vendor : &vendors[0];
    const char *list = getenv(gpus->vendor->variable);
    int rc = list ? take_list(gpus, list, err) : 0;
    if (rc < 0)
        return rc;
    count = count < 0 ? (int64_t)gpus->names.count : count;
    if (count > UNITS_MAX)
        return err_set(err, -E2BIG, "%" PRId64 " GPUs are more than the limit of %d on a node", count,
                       UNITS_MAX);
    if ((size_t)count > gpus->names.count) {
        if (list)
            return err_set(err, -EINVAL, "the node is to have %" PRId64 " GPUs, but the agent's %s names %zu",
                           count, gpus->vendor->variable, gpus->names.count);
        keep_first(gpus, 0);
        for (int64_t number = 0; number < count; number++)
            ARRAY_PUSH(&gpus->names, xasprintf("%" PRId64, number));
    }
    keep_first(gpus, (size_t)count);
    return 0;
}

char *gpu_list_names(const struct gpu_list *gpus, const struct unit_set *set)
{
    char *names = xstrdup("");
    for (size_t i = 0; i < gpus->names.count; i++) {
        if (!unit_set_has(set, i))
            continue;
        AUTO_FREE char *before = names;
        names = xasprintf("%s%s%s", before, *before ? "," : "", gpus->names.items[i]);
    }
    return names;
}

struct unit_set gpu_list_find(const struct gpu_list *gpus, const char *names)
{
    struct unit_set set = {0};
    for (size_t i = 0; i < gpus->names.count; i++)
        if (list_has(names, gpus->names.items[i]))
            unit_set_add(&set, i);
    return set;
}

void gpu_list_free(struct gpu_list *gpus)
{
    keep_first(gpus, 0);
    ARRAY_FREE(&gpus->names);
}
