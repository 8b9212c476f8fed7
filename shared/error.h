/* The one error convention: return 0 or a negative errno, with a `struct err *` last that names the cause. */
#pragma once

enum { ERR_MESSAGE_MAX = 512 };

struct err {
    char message[ERR_MESSAGE_MAX];
};

/* Each returns the negative code, so that a failure is one statement. */
int err_set(struct err *err, int rc, const char *format, ...) __attribute__((format(printf, 3, 4)));
/* Puts "CONTEXT: " before the message already in err. */
int err_wrap(struct err *err, int rc, const char *format, ...) __attribute__((format(printf, 3, 4)));
/* "CONTEXT: strerror(errno)"; returns -errno. */
int err_errno(struct err *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

_Noreturn void invariant_failed(const char *condition, const char *file, int line);

/* Checks our own logic, in release builds too. No input may be able to trip one. */
#define INVARIANT(condition) ((condition) ? (void)0 : invariant_failed(#condition, __FILE__, __LINE__))
