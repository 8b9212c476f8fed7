/* YARN's access lists, users' weights and queue mappings. */
#include "allocator/config/yarn_access.h"

#include "allocator/config/keys.h"

enum { ENTRIES_MAX = 10000 }; /* Of one list. */

/* It is written between double quotes, where libconfuse would act on these. */
static bool can_carry(struct import *import, const struct property *property, const char *name, bool group)
{
    bool plain = is_account_name(name, group) && !strpbrk(name, "\"\\={");
    if (!plain)
        import_note(import, property, "not carried over: the name '%.100s'", name);
    return plain;
}

static void add_entry(struct access_list *list, const char *name, bool group)
{
    AUTO_FREE char *entry = xasprintf("%s%s", group ? "@" : "", name);
    ARRAY_FOREACH (earlier, &list->entries)
        if (strcmp(*earlier, entry) == 0)
            return;
    ARRAY_PUSH(&list->entries, xstrdup(entry));
}

static void add_names(struct import *import, const struct property *property, char *names, bool group,
                      struct access_list *list)
{
    while (names && !import->failed) {
        const char *name = xml_trim(strsep(&names, ","));
        if (strcmp(name, "*") == 0)
            add_entry(list, name, false);
        else if (name[0] && can_carry(import, property, name, group))
            add_entry(list, name, group);
        if (list->entries.count > ENTRIES_MAX)
            import_fail(import, property, "it has more than the limit of %d names", ENTRIES_MAX);
    }
}

/* "USERS GROUPS". Left out, it is everybody on the root and nobody elsewhere. */
static void add_grants(struct import *import, const char *queue, const char *key, struct access_list *list)
{
    const struct property *property = yarn_setting(import, queue, key);
    if (!property && queue[0])
        return;
    list->given = true;
    AUTO_FREE char *copy = xstrdup(property ? property->value : "*");
    char *groups = copy;
    add_names(import, property, strsep(&groups, " "), false, list);
    add_names(import, property, groups, true, list);
}

/* In YARN a grant on any ancestor is enough. Here that holds for `administer`, but the nearest `submit` list
 * decides alone, so it repeats those above it. The root has no section: its grants go to its children. */
void import_access(struct import *import, struct queue_config *queue)
{
    static const char submit[] = "acl_submit_applications", administer[] = "acl_administer_queue";
    bool top = !strchr(queue->name, '.');
    add_grants(import, queue->name, administer, &queue->administer);
    if (top)
        add_grants(import, "", administer, &queue->administer);
    add_grants(import, queue->name, submit, &queue->submit);
    AUTO_FREE char *above = xstrdup(queue->name);
    while (above[0] && (top || queue->submit.given)) {
        queue_name_to_parent(above);
        add_grants(import, above, submit, &queue->submit);
    }
}

static void add_weight(struct import *import, struct property *property, const char *user,
                       struct queue_config *leaf)
{
    property->used = true;
    ARRAY_FOREACH (nearer, &leaf->weights)
        if (strcmp(nearer->user, user) == 0)
            return;
    if (leaf->weights.count == ENTRIES_MAX) {
        import_fail(import, property, "a queue has more than the limit of %d weights", ENTRIES_MAX);
    } else if (can_carry(import, property, user, false)) {
        struct user_weight *weight = ARRAY_ADD(&leaf->weights);
        text_copy(weight->user, sizeof weight->user, user);
        weight->weight = yarn_number(import, property, 0.001, 1000, 1);
    }
}

static void add_weights_of(struct import *import, const char *queue, struct queue_config *leaf)
{
    AUTO_FREE char *prefix = xasprintf(YARN_PREFIX "root.%s%suser-settings.", queue, queue[0] ? "." : "");
    const property_list *all = &import->properties;
    for (size_t i = properties_from(all, prefix);
         i < all->count && !import->failed && strncmp(all->items[i].name, prefix, strlen(prefix)) == 0; i++) {
        AUTO_FREE char *user = xstrdup(all->items[i].name + strlen(prefix));
        char *key = strrchr(user, '.');
        if (key && strcmp(key, ".weight") == 0 && !all->items[i].replaced) {
            *key = '\0';
            add_weight(import, &all->items[i], user, leaf);
        }
    }
}

void import_user_weights(struct import *import, struct queue_config *leaf)
{
    AUTO_FREE char *name = xstrdup(leaf->name);
    add_weights_of(import, name, leaf);
    while (name[0]) {
        queue_name_to_parent(name);
        add_weights_of(import, name, leaf);
    }
}

/* YARN names a leaf by its whole path, or by any end of it that is no other's. */
static const struct queue_config *find_leaf(const struct cluster_config *config, const char *wanted)
{
    const struct queue_config *found = NULL;
    size_t length = strlen(wanted), matches = 0;
    for (size_t i = 0; i < config->queues.count; i++) {
        const struct queue_config *queue = &config->queues.items[i];
        size_t own = strlen(queue->name);
        if (i + 1 < config->queues.count && strncmp(queue[1].name, queue->name, own) == 0 &&
            queue[1].name[own] == '.')
            continue; /* Its first child follows it. */
        char path[QUEUE_NAME_SIZE + sizeof ".root."];
        text_format(path, sizeof path, ".root.%s", queue->name);
        size_t start = strlen(path) > length ? strlen(path) - length : 0;
        if (start > 0 && path[start - 1] == '.' && strcmp(path + start, wanted) == 0) {
            found = queue;
            matches++;
        }
    }
    return matches == 1 ? found : NULL;
}

/* False if an earlier mapping leaves it nobody to match. */
static bool add_mapping(struct cluster_config *config, const char *who, const struct queue_config *leaf)
{
    ARRAY_FOREACH (earlier, &config->default_queues)
        if (strcmp(earlier->who, who) == 0 || strcmp(earlier->who, "*") == 0)
            return false;
    struct queue_mapping *mapping = ARRAY_ADD(&config->default_queues);
    text_copy(mapping->who, sizeof mapping->who, who);
    text_copy(mapping->queue, sizeof mapping->queue, leaf->name);
    return true;
}

/* "u:NAME:QUEUE" or "g:NAME:QUEUE". Returns whether it is a group's. */
static bool import_mapping(struct import *import, const struct property *property, const char *text,
                           bool after_group)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *rest = copy;
    const char *kind = xml_trim(strsep(&rest, ":"));
    char *name = strsep(&rest, ":");
    bool group = strcmp(kind, "g") == 0;
    const struct queue_config *leaf = rest ? find_leaf(&import->config, xml_trim(rest)) : NULL;
    if (!leaf || (!group && strcmp(kind, "u") != 0)) {
        import_note(import, property, "not carried over: '%.200s' does not map to one fixed leaf", text);
        return false;
    }
    bool everybody = !group && strcmp(xml_trim(name), "%user") == 0;
    if (!everybody && !can_carry(import, property, xml_trim(name), group))
        return false;
    AUTO_FREE char *who = xasprintf("%s%s", group ? "@" : "", everybody ? "*" : name);
    if (!add_mapping(&import->config, who, leaf))
        import_note(import, property, "not carried over: '%.200s' never applies, after those before it",
                    text);
    else if (after_group && !group && !everybody)
        import_note(import, property, "'%.200s' now beats the groups that stand before it", text);
    return group;
}

void import_mappings(struct import *import)
{
    const struct property *property = yarn_setting(import, NULL, "queue-mappings");
    AUTO_FREE char *copy = xstrdup(property ? property->value : "");
    bool after_group = false;
    size_t count = 0;
    for (char *rest = copy; rest && !import->failed;) {
        const char *text = xml_trim(strsep(&rest, ","));
        if (++count > ENTRIES_MAX)
            import_fail(import, property, "it has more than the limit of %d mappings", ENTRIES_MAX);
        else if (text[0])
            after_group |= import_mapping(import, property, text, after_group);
    }
    const struct queue_config *fallback = find_leaf(&import->config, "default");
    if (fallback && strchr(fallback->name, '.'))
        add_mapping(&import->config, "*", fallback);
}
