/* What the program does under the name `sponge`: moreutils' command line, and our guarantees. */
#pragma once

/* `arguments` are the words after the program's name, NULL-terminated. */
int sponge_main(char **arguments);
