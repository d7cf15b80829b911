#include "lib/net/certificate.h"

#include <openssl/pem.h>

#include "lib/alloc.h"
#include "lib/text.h"

static void append_der(struct buffer *out, const void *value, const ASN1_ITEM *type)
{
    uint8_t *der = NULL;
    int length = ASN1_item_i2d(value, &der, type);

    buffer_append(out, check_allocation(der), length);
    OPENSSL_free(der);
}

int certificate_identify(const char *pem, struct certificate_id *id, struct error *err)
{
    BIO *text = check_allocation(BIO_new_mem_buf(pem, -1));
    X509 *certificate = PEM_read_bio_X509(text, NULL, NULL, NULL);

    BIO_free(text);
    if (!certificate)
        return fail(err, EINVAL, "the certificate is not valid PEM");
    append_der(&id->subject, X509_get_subject_name(certificate), ASN1_ITEM_rptr(X509_NAME));
    append_der(&id->serial, X509_get0_serialNumber(certificate), ASN1_ITEM_rptr(ASN1_INTEGER));
    FORMAT(id->subject_hash, "%08lx", X509_subject_name_hash(certificate));
    X509_free(certificate);
    return 0;
}

void certificate_id_done(struct certificate_id *id)
{
    buffer_done(&id->subject);
    buffer_done(&id->serial);
}
