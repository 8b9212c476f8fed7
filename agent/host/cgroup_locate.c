/* Turns /proc/self/cgroup and /proc/self/mountinfo into directories. */
#include <errno.h>

#include "agent/host/cgroup.h"
#include "agent/host/kernel_file.h"

struct mount {
    char *root; /* The cgroup that is mounted: in a container, often not the top. */
    char *point;
};

/* mountinfo writes blanks and backslashes as \040 and \134. */
static char *unescaped(const char *text)
{
    char *copy = xstrdup(text);
    char *out = copy;
    while (*text) {
        if (text[0] == '\\' && strspn(text + 1, "01234567") >= 3) {
            *out++ = (char)((text[1] - '0') << 6 | (text[2] - '0') << 3 | (text[3] - '0'));
            text += 4;
        } else {
            *out++ = *text++;
        }
    }
    *out = '\0';
    return copy;
}

/* A line is "ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE SOURCE CONTROLLERS". No controller means v2. */
static bool parse_mount(char *line, const char *controller, struct mount *mount)
{
    const char *type = strstr(line, controller ? " - cgroup " : " - cgroup2 ");
    if (!type || (controller && !list_has(strrchr(type, ' '), controller)))
        return false;
    char *fields[5];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!(fields[i] = strsep(&line, " ")))
            return false;
    *mount = (struct mount){.root = unescaped(fields[3]), .point = unescaped(fields[4])};
    return true;
}

/* What follows the directory in the path, or NULL if the path is not inside it. */
static const char *beneath(const char *directory, const char *path)
{
    size_t length = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
    if (strncmp(directory, path, length) != 0 || (path[length] != '/' && path[length] != '\0'))
        return NULL;
    return strcmp(path + length, "/") == 0 ? "" : path + length;
}

/* The directory of a cgroup path, or with to_directory false the cgroup path of a directory. */
static char *translate(const char *mountinfo, const char *controller, const char *path, bool to_directory)
{
    AUTO_FREE char *text = xstrdup(mountinfo);
    char *result = NULL;
    for (char *rest = text, *line; !result && (line = strsep(&rest, "\n"));) {
        struct mount mount;
        if (!parse_mount(line, controller, &mount))
            continue;
        const char *tail = beneath(to_directory ? mount.root : mount.point, path);
        const char *head = to_directory ? mount.point : mount.root;
        if (tail)
            result = xasprintf("%s%s", *tail && strcmp(head, "/") == 0 ? "" : head, tail);
        if (result && to_directory && !kernel_file_exists(result, "cgroup.procs")) {
            free(result);
            result = NULL;
        }
        free(mount.root);
        free(mount.point);
    }
    return result;
}

/* A line is "ID:CONTROLLERS:PATH", with no controllers on v2. */
static char *own_path(const char *cgroups, const char *controller)
{
    AUTO_FREE char *text = xstrdup(cgroups);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (controller ? list_has(controllers, controller) : *controllers == '\0'))
            return xstrdup(line);
    }
    return NULL;
}

static char *directory_of(const char *mountinfo, const char *cgroups, const char *controller,
                          const char *wanted)
{
    AUTO_FREE char *own = own_path(cgroups, controller);
    if (!own)
        return NULL;
    if (!wanted || *wanted == '/')
        return translate(mountinfo, controller, wanted ? wanted : own, true);
    AUTO_FREE char *path = xasprintf("%s/%s", strcmp(own, "/") == 0 ? "" : own, wanted);
    return translate(mountinfo, controller, path, true);
}

int cgroup_locate(const char *proc_self, const char *path, struct cgroup *out, struct err *err)
{
    *out = (struct cgroup){0};
    AUTO_FREE char *mountinfo = kernel_file_read(proc_self, "mountinfo");
    AUTO_FREE char *cgroups = kernel_file_read(proc_self, "cgroup");
    if (!mountinfo || !cgroups)
        return err_errno(err, "read %s/cgroup and mountinfo", proc_self);
    AUTO_FREE char *v1_memory = own_path(cgroups, "memory");
    const char *memory = v1_memory ? "memory" : NULL;

    /* The path may be a directory, or as /proc/self/cgroup has it, or relative to the process's cgroup. */
    AUTO_FREE char *translated = path ? translate(mountinfo, memory, path, false) : NULL;
    const char *wanted = translated ? translated : path;
    AUTO_FREE char *found = directory_of(mountinfo, cgroups, memory, wanted);
    if (!found && path)
        return err_set(err, -ENOENT, "there is no cgroup %s with the memory controller", path);
    if (!found)
        return err_set(err, -ENOENT, "no cgroup file system with the memory controller is mounted");

    out->version = v1_memory ? 1 : 2;
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        const char *controller = v1_memory ? controller_names[i] : NULL;
        out->directory[i] = directory_of(mountinfo, cgroups, controller, wanted);
        if (!out->directory[i]) /* On v1 the path need exist only for memory. */
            out->directory[i] = directory_of(mountinfo, cgroups, controller, NULL);
    }
    return 0;
}
