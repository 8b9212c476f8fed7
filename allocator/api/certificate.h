/* The certificate chain and key for HTTPS, as the PEM text that libmicrohttpd takes. */
#pragma once

#include <gnutls/gnutls.h>

#include "shared/error.h"

struct certificate {
    gnutls_datum_t chain, key;
};

/* Checks them too, as libmicrohttpd would not say what is wrong. Free it after an error as well. */
int certificate_read(const char *chain_path, const char *key_path, struct certificate *out, struct err *err);
void certificate_free(struct certificate *certificate);
