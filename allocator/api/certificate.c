/* Reading and checking the files for HTTPS. */
#include "allocator/api/certificate.h"

#include <errno.h>
#include <unistd.h>

static int read_file(const char *key, const char *path, gnutls_datum_t *text, struct err *err)
{
    if (access(path, R_OK) < 0 || gnutls_load_file(path, text) < 0)
        return err_errno(err, "%s: cannot read %s", key, path);
    return 0;
}

int certificate_read(const char *chain_path, const char *key_path, struct certificate *out, struct err *err)
{
    int rc = read_file("tls_certificate", chain_path, &out->chain, err);
    if (rc == 0)
        rc = read_file("tls_key", key_path, &out->key, err);
    if (rc < 0)
        return rc;
    gnutls_certificate_credentials_t trial;
    INVARIANT(gnutls_certificate_allocate_credentials(&trial) == 0);
    rc = gnutls_certificate_set_x509_key_mem(trial, &out->chain, &out->key, GNUTLS_X509_FMT_PEM);
    gnutls_certificate_free_credentials(trial);
    if (rc < 0)
        return err_set(err, -EINVAL,
                       "%s and %s are not a PEM certificate and its key, with no passphrase: %s", chain_path,
                       key_path, gnutls_strerror(rc));
    return 0;
}

void certificate_free(struct certificate *certificate)
{
    gnutls_free(certificate->chain.data);
    gnutls_free(certificate->key.data);
}
