#include "write/content/open_blocks.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static void close_from(struct open_blocks *blocks, size_t index)
{
    for (; blocks->count > index; blocks->count--)
        free(TAKE(blocks->items[blocks->count - 1].end_marker));
}

void open_blocks_try_begin(struct open_blocks *blocks, struct span line, struct open_block block)
{
    const char *word = memmem(line.text, line.length, "BEGIN ", strlen("BEGIN "));
    if (word == NULL)
        return;
    if (blocks->count == COUNT_OF(blocks->items)) {
        free(blocks->items[0].end_marker);
        memmove(blocks->items, blocks->items + 1, --blocks->count * sizeof block);
    }
    const char *rest = word + strlen("BEGIN");
    block.end_marker = text_format("%.*sEND%.*s", (int)(word - line.text), line.text,
                                   (int)(line.text + line.length - rest), rest);
    blocks->items[blocks->count++] = block;
}

bool open_blocks_try_end(struct open_blocks *blocks, struct span line, struct open_block *closed)
{
    for (size_t i = blocks->count; i-- > 0;) {
        const char *marker = blocks->items[i].end_marker;
        if (strncmp(marker, line.text, line.length) == 0 && marker[line.length] == '\0') {
            close_from(blocks, i);
            *closed = blocks->items[i];
            return true;
        }
    }
    return false;
}

void open_blocks_release(struct open_blocks *blocks)
{
    close_from(blocks, 0);
}
