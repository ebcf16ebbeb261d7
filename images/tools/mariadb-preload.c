/* Preloaded into MariaDB, to run it without transparent huge pages.
 *
 * MariaDB writes a little to each 8 MiB of its pool as it starts. On a host that hands out huge pages unasked,
 * each of those writes takes 2 MiB, which adds up to all of a node's memory.
 */
#include <sys/prctl.h>

__attribute__((constructor)) static void use_small_pages(void)
{
	prctl(PR_SET_THP_DISABLE, 1UL, 0UL, 0UL, 0UL);
}
