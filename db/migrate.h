/*
 * The database's schema: the files in migrations/, each applied once, in the order of their names.
 */
#pragma once

/*
 * Connects as the settings say and brings the schema up to date, waiting for the server if need be.
 */
void database_open(void);
