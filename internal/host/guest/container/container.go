// Package container makes a job's containers part of the job, on Linux.
//
// Docker's containers belong to its daemon, so nothing about their processes tells whose
// they are. The job's DOCKER_HOST therefore names a socket of its own, which passes each
// request on and records the containers that the job starts. Only those are ever paused
// or signalled. The same goes for podman's service, through CONTAINER_HOST.
//
// Without a service, podman's containers descend from the job and are frozen with its
// other processes. This package then only tells which descendants to leave alone.
package container
