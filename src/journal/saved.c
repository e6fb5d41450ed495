#include "journal/saved.h"

#include "base/random.h"
#include "base/signals.h"
#include "base/text.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

static char *name_for(struct saving saving)
{
    enum {
        LONGEST = 200
    };
    /* A name must not be cut inside a character, which some file systems would refuse. */
    size_t length = 0;
    for (size_t i = 0; i <= LONGEST && (i == 0 || saving.name[i - 1] != '\0'); i++)
        length = (saving.name[i] & 0xc0) != 0x80 ? i : length;
    return text_format(".%.*s.safewrite-%s-%08x~", (int)length, saving.name, saving.kind,
                       (unsigned)random_bits());
}

bool name_is_saved(const char *name)
{
    return fnmatch(".*.safewrite-*-????????~", name, 0) == 0;
}

static char *sync_name(struct journal *journal, struct directory *directory, const char *name)
{
    sync_directory_later(journal->syncer, directory, -1);
    return sync_directories(journal->syncer) < 0 ? NULL : path_join(directory->path, name);
}

char *save_entry(struct journal *journal, struct saving saving, int from_directory,
                 const char *from)
{
    const int directory = saving.directory->fd;
    AUTO_FREE char *name = name_for(saving);
    if (RETRY(linkat(from_directory, from, directory, name, 0)) < 0 &&
        (errno == EEXIST || RETRY(renameat(from_directory, from, directory, name)) < 0))
        return NULL;
    return sync_name(journal, saving.directory, name);
}

char *save_content(struct journal *journal, struct saving saving, int from, struct extent range,
                   uid_t owner, mode_t tolerated)
{
    const struct place place = {PLACE_BESIDE, saving.directory};
    AUTO_FREE char *name = name_for(saving);
    AUTO(tempfile_discard) struct tempfile file = TEMPFILE_INIT;
    if (place_create(&place, &file, temp_name(saving.name, ROLE_JOURNAL), TEMP_NAME_IF_NEEDED,
                     tolerated) < 0 ||
        copy_exactly((struct copy){from, file.fd, range.start, .length = range.end - range.start}) <
            0 ||
        tempfile_link(&file) < 0)
        return NULL;
    (void)!RETRY(
        fchown(file.fd, owner, NO_GID)); /* or else it stays the caller's, who has read it */
    if (sync_file(journal->syncer, file.fd) < 0 || tempfile_close(&file) < 0 ||
        tempfile_rename(&file, name, false) < 0)
        return NULL;
    return sync_name(journal, saving.directory, name);
}
