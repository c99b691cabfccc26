// A BOINC task that starts or unpauses a Podman container, as BOINC's docker_wrapper
// does. The container has the slot at /app, and counts in the file "count" there.
#include <stdlib.h>
#include <unistd.h>

#include <boinc/boinc_api.h>

static const char resume[] =
	"if [ -e count ]; then podman unpause task || podman start task; else"
	" podman run --detach --name task -v ./:/app --log-driver=k8s-file --network none"
	" --rootfs \"$DESK/rootfs\" /busybox sh -c"
	" 'while :; do echo $((count += 1)) > /app/count; /busybox sleep 1; done'; fi";

int main() {
	boinc_init();
	// The client's libraries are not Podman's.
	unsetenv("LD_LIBRARY_PATH");
	if (system(resume) != 0) boinc_finish(1);
	for (;; sleep(1)) {
		boinc_begin_critical_section();
		boinc_checkpoint_completed();
	}
}
