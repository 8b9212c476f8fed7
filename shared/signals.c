#include "shared/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

const char *signal_name(int number)
{
    INVARIANT(number >= 1 && number <= SIGNAL_MAX);
    return sigabbrev_np(number);
}

int signal_parse(const char *text, int *number, struct err *err)
{
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    for (int candidate = 1; candidate <= SIGNAL_MAX; candidate++) {
        char digits[12];
        snprintf(digits, sizeof digits, "%d", candidate);
        if (strcasecmp(name, signal_name(candidate)) == 0 || strcmp(text, digits) == 0) {
            *number = candidate;
            return 0;
        }
    }
    return err_set(err, -EINVAL,
                   "'%.40s' is not a signal: give a name such as TERM or USR1, or a number from 1 to %d",
                   text, SIGNAL_MAX);
}

int signal_parse_warning(const char *text, int *number, struct err *err)
{
    int parsed = 0;
    int rc = signal_parse(text, &parsed, err);
    if (rc < 0)
        return rc;
    if (parsed == SIGKILL || parsed == SIGSTOP || parsed == SIGCONT)
        return err_set(err, -EINVAL, "%s cannot warn a job: give a signal such as TERM or USR1",
                       signal_name(parsed));
    *number = parsed;
    return 0;
}
