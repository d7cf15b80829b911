#include "db/migrate.h"

#include "lib/async/fiber.h"
#include "lib/log.h"
#include "lib/net/ca_bundle.h"
#include "lib/postgres/query.h"
#include "lib/service/health.h"
#include "lib/service/settings.h"

#define RETRY_INTERVAL_MS 200
/* While the server is unreachable, a warning is logged after 2 s, and then every 10 s. */
#define FIRST_WARNING_ATTEMPT 10
#define ATTEMPTS_PER_WARNING 50

static bool is_migrated;

static int migrate(struct error *err)
{
    AUTO_ROLLBACK struct db *transaction = NULL;

    TRY(db_begin(&transaction, err));
    TRY(db_script(transaction,
                  "SELECT pg_advisory_xact_lock(hashtext('berth migrations'));" MIGRATIONS_TABLE,
                  err));
    for (const struct embedded_file *file = migration_files; file->name; file++) {
        bool is_new = false;

        if (db_exists(transaction, &is_new, err,
                      "INSERT INTO migrations (name) VALUES ($1) ON CONFLICT DO NOTHING",
                      file->name) < 0 ||
            (is_new && db_script(transaction, file->data, err) < 0))
            return fail_context(err, "migration %s", file->name);
    }
    return db_commit(&transaction, err);
}

static int check_database(struct error *err)
{
    return is_migrated ? db_check(err) : fail(err, ENOTCONN, "the database is not open yet");
}

void database_open(void)
{
    struct error err;

    db_configure(setting_required(SETTING_DATABASE_URL), ca_bundle_path(SETTING_DATABASE_CA));
    health_require(check_database);
    for (int attempt = 0; migrate(&err) < 0; attempt++) {
        if (err.code != ENOTCONN)
            die("%s", err.message);
        if (attempt % ATTEMPTS_PER_WARNING == FIRST_WARNING_ATTEMPT)
            log_warning("%s", err.message);
        fiber_sleep(RETRY_INTERVAL_MS);
    }
    is_migrated = true;
}
