/* `safewrite checkperm`: from its arguments to its exit status. */
#pragma once

/* `arguments` are the words after "checkperm", NULL-terminated. */
int checkperm_main(char **arguments);
