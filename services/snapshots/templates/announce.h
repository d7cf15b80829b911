/* Watches the cache directory for built-in templates, and announces their releases on the bus. */
#pragma once

/* Publishes template.imported for each template when it appears or changes, and repeats it. */
_Noreturn void templates_announce_loop(void);
