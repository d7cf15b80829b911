/*
 * Has PostgreSQL prepare every statement in db/ against the current schema, and compares each with
 * its declaration in C. libpq's variables must name an empty database; scripts/check-sql makes one.
 */
#include "db/migrate.h"
#include "lib/log.h"
#include "lib/postgres/query.h"

/* From PostgreSQL's catalog, where they are fixed. */
enum { BOOL_OID = 16, INT8_OID = 20, INT2_OID = 21, INT4_OID = 23, TEXT_OID = 25 };
enum { JSON_OID = 114, JSONB_OID = 3802 };

/* The linker defines these two. */
extern const struct db_declaration *const __start_db_declarations[];
extern const struct db_declaration *const __stop_db_declarations[];

static int check_result(const PGresult *result, struct error *err)
{
    if (PQresultStatus(result) == PGRES_COMMAND_OK || PQresultStatus(result) == PGRES_TUPLES_OK)
        return 0;
    return fail(err, EINVAL, "%s", PQresultErrorMessage(result));
}

static bool type_fits(enum db_column_kind kind, Oid type)
{
    switch (kind) {
    case DB_KIND_INT:
        return type == INT2_OID || type == INT4_OID || type == INT8_OID;
    case DB_KIND_BOOL:
        return type == BOOL_OID;
    case DB_KIND_JSON:
        return type == JSON_OID || type == JSONB_OID;
    case DB_KIND_ENUM:
        return type == TEXT_OID;
    default:
        return true;
    }
}

static int check_columns(const struct db_declaration *statement, const PGresult *description,
                         struct error *err)
{
    const struct db_row_type *type = statement->row_type();
    int wanted = statement->is_batched;

    if (statement->is_batched && PQfnumber(description, BATCH_INDEX_COLUMN) < 0)
        return fail(err, EINVAL, "a batched query must return " BATCH_INDEX_COLUMN);
    for (const struct db_column *column = type->columns; column->name; column++, wanted++) {
        int index = PQfnumber(description, column->name);

        if (index < 0)
            return fail(err, EINVAL, "no column for %s.%s", type->name, column->name);
        if (!type_fits(column->kind, PQftype(description, index)))
            return fail(err, EINVAL, "the column for %s.%s has another type", type->name,
                        column->name);
    }
    if (PQnfields(description) != wanted)
        return fail(err, EINVAL, "it returns columns that %s does not have", type->name);
    return 0;
}

static int check_statement(PGconn *server, const struct db_declaration *statement,
                           struct error *err)
{
    AUTO_RESULT PGresult *prepared = PQprepare(server, "", statement->sql, 0, NULL);

    TRY(check_result(prepared, err));

    AUTO_RESULT PGresult *description = PQdescribePrepared(server, "");
    TRY(check_result(description, err));
    if ((size_t)PQnparams(description) != statement->parameter_count)
        return fail(err, EINVAL, "it takes %d parameters, and is given %zu", PQnparams(description),
                    statement->parameter_count);
    return statement->row_type ? check_columns(statement, description, err) : 0;
}

static void run_script(PGconn *server, const char *name, const char *sql)
{
    AUTO_RESULT PGresult *result = PQexec(server, sql);
    struct error err;

    if (check_result(result, &err) < 0)
        die("%s: %s", name, err.message);
}

int main(void)
{
    PGconn *server = PQconnectdb("");
    int status = EXIT_SUCCESS;
    struct error err;

    if (PQstatus(server) != CONNECTION_OK)
        die("%s", PQerrorMessage(server));
    run_script(server, "the list of migrations", MIGRATIONS_TABLE);
    for (const struct embedded_file *file = migration_files; file->name; file++)
        run_script(server, file->name, file->data);
    for (const struct db_declaration *const *statement = __start_db_declarations;
         statement < __stop_db_declarations; statement++) {
        if (check_statement(server, *statement, &err) < 0) {
            fprintf(stderr, "%s:%d: %s\n", (*statement)->file, (*statement)->line, err.message);
            status = EXIT_FAILURE;
        }
    }
    PQfinish(server);
    return status;
}
