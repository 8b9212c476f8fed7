/* How the agent starts a shim: `sublet-shim run|clear JOB.INDEX.ATTEMPT`, in a session of its own, with every
 * signal blocked, no environment and these descriptors. `clear` tidies up after a shim that was killed, and
 * gets only the record. Shims outlive upgrades, so the signals' meanings must stay.
 *
 * `sublet-shim fork TITLE` is the forker (forker.h). It gets a socket in place of the record. */
#pragma once

#include <signal.h>

/* After the record's name. */
#define SUFFIX_STDOUT ".out"
#define SUFFIX_STDERR ".err"
#define SUFFIX_INPUT ".in"

/* Each forked shim writes its own arguments over this, so it is as long as a record's name can be. */
#define FORKER_TITLE "(starts a shim for each container of one agent)"

enum {
    SHIM_FD_RECORD = 3, /* Locked with flock for as long as the shim lives. */
    /* Strings that each end in NUL and start with a tag. Only the shim's child reads them. */
    SHIM_FD_PROGRAM,
    SHIM_FD_STARTED, /* A pipe, closed once the record says that the command has started. */
    SHIM_FD_FOLDER, /* Of the files below. The shim makes each output file when it has a first byte for it. */
    SHIM_FD_END,
};

enum {
    PROGRAM_ARGUMENT = 'A',
    PROGRAM_VARIABLE = 'V',
    PROGRAM_OVERRIDE = 'X', /* NAME=VALUE replaces the job's variable, and NAME removes it. */
    PROGRAM_DIRECTORY = 'D',
    PROGRAM_SCRIPT = 'S',
    PROGRAM_OUTPUT = 'O',
    PROGRAM_ERROR = 'E',
    PROGRAM_APPEND_OUTPUT = 'o',
    PROGRAM_APPEND_ERROR = 'e',
};

enum {
    SHIM_SIGNAL_WARN = SIGUSR1,
    SHIM_SIGNAL_KILL = SIGUSR2,
    SHIM_SIGNAL_INPUT = SIGIO, /* The input ring has news. */
    SHIM_SIGNAL_PASS = 40,     /* A real-time one, so that they queue. Its value is a signal for the job. */
};
