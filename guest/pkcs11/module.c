/*
 * A PKCS #11 module that gives NSS, and so Chromium, one trusted root: the gateway's certificate
 * authority. It is read-only, and its token is empty until the agent has written NSS_ROOT_FILE.
 * Unlike a certificate in a user's NSS database, it needs no tools and cannot go out of date.
 *
 * It is linked against no C library, so that it loads with any version of glibc or musl.
 */
#include <fcntl.h>
#include <p11-kit/pkcs11.h>
#include <p11-kit/pkcs11x.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "lib/cleanup.h"
#include "schemas/guest.h"

#define SLOT 1
#define LABEL "Berth gateway"
/* Texts in PKCS #11's structs are padded with spaces. */
#define PADDED_LABEL "Berth gateway                   "
/* NSS keeps only a few sessions open. */
#define MAX_SESSIONS 256

/* The handles of the two objects, which are also bits in a set of objects. */
enum { CERTIFICATE = 1, TRUST = 2, BOTH = CERTIFICATE | TRUST };

#define CONSTANT(type, value) \
    &(const type){value}, &(const unsigned long) \
    { \
        sizeof(type) \
    }
#define FIELD(name) root.name.data, &root.name.length

static struct nss_root root;
static unsigned objects;
static CK_SESSION_HANDLE last_session;
static unsigned search_results[MAX_SESSIONS];

static const struct attribute {
    unsigned objects;
    CK_ATTRIBUTE_TYPE type;
    const void *value;
    const unsigned long *length;
} attributes[] = {
    {BOTH, CKA_TOKEN, CONSTANT(CK_BBOOL, CK_TRUE)},
    {BOTH, CKA_PRIVATE, CONSTANT(CK_BBOOL, CK_FALSE)},
    {BOTH, CKA_MODIFIABLE, CONSTANT(CK_BBOOL, CK_FALSE)},
    {BOTH, CKA_LABEL, LABEL, &(const unsigned long){sizeof(LABEL) - 1}},
    {BOTH, CKA_ISSUER, FIELD(subject)},
    {BOTH, CKA_SERIAL_NUMBER, FIELD(serial)},
    {CERTIFICATE, CKA_CLASS, CONSTANT(CK_OBJECT_CLASS, CKO_CERTIFICATE)},
    {CERTIFICATE, CKA_CERTIFICATE_TYPE, CONSTANT(CK_CERTIFICATE_TYPE, CKC_X_509)},
    {CERTIFICATE, CKA_ID, FIELD(sha1)},
    {CERTIFICATE, CKA_SUBJECT, FIELD(subject)},
    {CERTIFICATE, CKA_VALUE, FIELD(certificate)},
    {TRUST, CKA_CLASS, CONSTANT(CK_OBJECT_CLASS, CKO_NSS_TRUST)},
    {TRUST, CKA_CERT_SHA1_HASH, FIELD(sha1)},
    {TRUST, CKA_TRUST_SERVER_AUTH, CONSTANT(CK_ULONG, CKT_NSS_TRUSTED_DELEGATOR)},
    {TRUST, CKA_TRUST_CLIENT_AUTH, CONSTANT(CK_ULONG, CKT_NSS_MUST_VERIFY_TRUST)},
    {TRUST, CKA_TRUST_CODE_SIGNING, CONSTANT(CK_ULONG, CKT_NSS_MUST_VERIFY_TRUST)},
    {TRUST, CKA_TRUST_EMAIL_PROTECTION, CONSTANT(CK_ULONG, CKT_NSS_MUST_VERIFY_TRUST)},
    {TRUST, CKA_TRUST_STEP_UP_APPROVED, CONSTANT(CK_BBOOL, CK_FALSE)},
};

static const struct attribute *find_attribute(CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type)
{
    for (size_t i = 0; i < COUNT(attributes); i++)
        if (attributes[i].objects & object && attributes[i].type == type)
            return &attributes[i];
    return NULL;
}

static CK_RV initialize(void *arguments UNUSED)
{
    int fd = open(NSS_ROOT_FILE, O_RDONLY | O_CLOEXEC);

    if (fd >= 0) {
        objects = read(fd, &root, sizeof(root)) == sizeof(root) ? BOTH : 0;
        close(fd);
    }
    return CKR_OK;
}

static CK_RV finalize(void *reserved UNUSED)
{
    return CKR_OK;
}

static CK_RV get_info(CK_INFO *info)
{
    *info = (CK_INFO){{2, 20}, PADDED_LABEL, .libraryDescription = PADDED_LABEL};
    return CKR_OK;
}

static CK_RV get_slot_list(CK_BBOOL with_token UNUSED, CK_SLOT_ID *slots, CK_ULONG *count)
{
    bool fits = *count > 0;

    if (slots && fits)
        slots[0] = SLOT;
    *count = 1;
    return slots && !fits ? CKR_BUFFER_TOO_SMALL : CKR_OK;
}

static CK_RV get_slot_info(CK_SLOT_ID slot UNUSED, CK_SLOT_INFO *info)
{
    *info = (CK_SLOT_INFO){PADDED_LABEL PADDED_LABEL, PADDED_LABEL, CKF_TOKEN_PRESENT};
    return CKR_OK;
}

static CK_RV get_token_info(CK_SLOT_ID slot UNUSED, CK_TOKEN_INFO *info)
{
    *info = (CK_TOKEN_INFO){PADDED_LABEL, PADDED_LABEL,
                            .flags = CKF_TOKEN_INITIALIZED | CKF_WRITE_PROTECTED};
    return CKR_OK;
}

static CK_RV get_mechanism_list(CK_SLOT_ID slot UNUSED, CK_MECHANISM_TYPE *mechanisms UNUSED,
                                CK_ULONG *count)
{
    *count = 0;
    return CKR_OK;
}

static CK_RV open_session(CK_SLOT_ID slot UNUSED, CK_FLAGS flags, void *application UNUSED,
                          CK_NOTIFY notify UNUSED, CK_SESSION_HANDLE *session)
{
    if (flags & CKF_RW_SESSION)
        return CKR_TOKEN_WRITE_PROTECTED;
    *session = __atomic_add_fetch(&last_session, 1, __ATOMIC_RELAXED);
    return CKR_OK;
}

static CK_RV get_session_info(CK_SESSION_HANDLE session UNUSED, CK_SESSION_INFO *info)
{
    *info = (CK_SESSION_INFO){SLOT, CKS_RO_PUBLIC_SESSION, CKF_SERIAL_SESSION};
    return CKR_OK;
}

/* Neither a session nor a search has anything to release. */
static CK_RV release(CK_ULONG handle UNUSED)
{
    return CKR_OK;
}

static bool matches(CK_OBJECT_HANDLE object, const CK_ATTRIBUTE *wanted)
{
    const struct attribute *found = find_attribute(object, wanted->type);

    return found && *found->length == wanted->ulValueLen &&
           memcmp(found->value, wanted->pValue, wanted->ulValueLen) == 0;
}

static CK_RV start_search(CK_SESSION_HANDLE session, CK_ATTRIBUTE *wanted, CK_ULONG count)
{
    unsigned results = objects;

    for (unsigned object = CERTIFICATE; object <= TRUST; object++)
        for (CK_ULONG i = 0; i < count; i++)
            if (!matches(object, &wanted[i]))
                results &= ~object;
    search_results[session % MAX_SESSIONS] = results;
    return CKR_OK;
}

static CK_RV continue_search(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE *found, CK_ULONG space,
                             CK_ULONG *count)
{
    unsigned *results = &search_results[session % MAX_SESSIONS];

    *count = 0;
    for (unsigned object = CERTIFICATE; object <= TRUST && *count < space; object++) {
        if (*results & object)
            found[(*count)++] = object;
        *results &= ~object;
    }
    return CKR_OK;
}

static CK_RV get_attributes(CK_SESSION_HANDLE session UNUSED, CK_OBJECT_HANDLE object,
                            CK_ATTRIBUTE *wanted, CK_ULONG count)
{
    CK_RV result = CKR_OK;

    for (; count > 0; count--, wanted++) {
        const struct attribute *found = find_attribute(object, wanted->type);

        if (!found || (wanted->pValue && wanted->ulValueLen < *found->length)) {
            result = found ? CKR_BUFFER_TOO_SMALL : CKR_ATTRIBUTE_TYPE_INVALID;
            wanted->ulValueLen = CK_UNAVAILABLE_INFORMATION;
            continue;
        }
        wanted->ulValueLen = *found->length;
        if (wanted->pValue)
            memcpy(wanted->pValue, found->value, *found->length);
    }
    return result;
}

static CK_RV unsupported(void)
{
    return CKR_FUNCTION_NOT_SUPPORTED;
}

CK_RV C_GetFunctionList(CK_FUNCTION_LIST **list)
{
    /* No entry may be NULL. The first is the version, padded to the size of a pointer. */
    static union {
        CK_FUNCTION_LIST named;
        CK_RV (*entries[sizeof(CK_FUNCTION_LIST) / sizeof(void *)])(void);
    } functions = {{
        .version = {2, 20},
        .C_Initialize = initialize,
        .C_Finalize = finalize,
        .C_GetInfo = get_info,
        .C_GetFunctionList = C_GetFunctionList,
        .C_GetSlotList = get_slot_list,
        .C_GetSlotInfo = get_slot_info,
        .C_GetTokenInfo = get_token_info,
        .C_GetMechanismList = get_mechanism_list,
        .C_OpenSession = open_session,
        .C_CloseSession = release,
        .C_CloseAllSessions = release,
        .C_GetSessionInfo = get_session_info,
        .C_GetAttributeValue = get_attributes,
        .C_FindObjectsInit = start_search,
        .C_FindObjects = continue_search,
        .C_FindObjectsFinal = release,
    }};

    for (size_t i = 1; i < COUNT(functions.entries); i++)
        functions.entries[i] = functions.entries[i] ?: unsupported;
    *list = &functions.named;
    return CKR_OK;
}
