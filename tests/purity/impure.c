/* What a core must not do, to show that the check catches it. */
#include <stdlib.h>
#include <time.h>
#include <uv.h>

long impure(void);

long impure(void)
{
    return time(NULL) + rand() + uv_version();
}
