/* A tree has a block for each value and key. Taken from a large daemon's heap, each is a cache miss. */
#include "proto/json.h"

#include <stdalign.h>
#include <stdlib.h>

enum { SCRATCH_BYTES = 1 << 20 }; /* Holds a status. Beyond it, the heap serves. */

#ifdef SUBLET_SANITIZED /* ASan sees no overflow and no use after free inside the block. */
enum { HEAP_ONLY = true };
#else
enum { HEAP_ONLY = false };
#endif

static alignas(max_align_t) char scratch[SCRATCH_BYTES];
static size_t used;
static bool in_use;

static void *take(size_t size)
{
    if (HEAP_ONLY || size >= SCRATCH_BYTES - used)
        return malloc(size);
    void *block = scratch + used;
    used += (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    return block;
}

static void give_back(void *block)
{
    if ((uintptr_t)block - (uintptr_t)scratch >= SCRATCH_BYTES)
        free(block);
}

void json_scratch_begin(void)
{
    INVARIANT(!in_use);
    in_use = true;
    used = 0;
    cJSON_InitHooks(&(cJSON_Hooks){take, give_back});
}

void json_scratch_end(void)
{
    in_use = false;
    cJSON_InitHooks(NULL);
}
