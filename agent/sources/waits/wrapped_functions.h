/* The functions of libc that the source `waits` wraps. Each row has a function's name, and the
 * handler in blocking_calls.c that takes a `call` to it. */
#pragma once

#define BLOCKING_CALLS(X)                                                                          \
    X(read, transfer(call))                                                                        \
    X(__read_chk, transfer(call))                                                                  \
    X(readv, transfer(call))                                                                       \
    X(pread, transfer(call))                                                                       \
    X(pread64, transfer(call))                                                                     \
    X(__pread_chk, transfer(call))                                                                 \
    X(__pread64_chk, transfer(call))                                                               \
    X(preadv, transfer(call))                                                                      \
    X(preadv64, transfer(call))                                                                    \
    X(preadv2, transfer(call))                                                                     \
    X(preadv64v2, transfer(call))                                                                  \
    X(write, transfer(call))                                                                       \
    X(writev, transfer(call))                                                                      \
    X(pwrite, transfer(call))                                                                      \
    X(pwrite64, transfer(call))                                                                    \
    X(pwritev, transfer(call))                                                                     \
    X(pwritev64, transfer(call))                                                                   \
    X(pwritev2, transfer(call))                                                                    \
    X(pwritev64v2, transfer(call))                                                                 \
    X(recv, transfer(call))                                                                        \
    X(__recv_chk, transfer(call))                                                                  \
    X(recvfrom, transfer(call))                                                                    \
    X(__recvfrom_chk, transfer(call))                                                              \
    X(recvmsg, transfer(call))                                                                     \
    X(recvmmsg, transfer(call))                                                                    \
    X(send, transfer(call))                                                                        \
    X(sendto, transfer(call))                                                                      \
    X(sendmsg, transfer(call))                                                                     \
    X(sendmmsg, transfer(call))                                                                    \
    X(sendfile, transfer(call))                                                                    \
    X(sendfile64, transfer(call))                                                                  \
    X(splice, transfer(call))                                                                      \
    X(copy_file_range, transfer(call))                                                             \
    X(eventfd_read, transfer(call))                                                                \
    X(tcdrain, transfer(call))                                                                     \
    X(fgets, read_line(call, 2))                                                                   \
    X(__fgets_chk, read_line(call, 3))                                                             \
    X(fsync, wait_for_disk(call))                                                                  \
    X(fdatasync, wait_for_disk(call))                                                              \
    X(ftruncate, wait_for_disk(call))                                                              \
    X(ftruncate64, wait_for_disk(call))                                                            \
    X(posix_fallocate, wait_for_disk(call))                                                        \
    X(posix_fallocate64, wait_for_disk(call))                                                      \
    X(sync, wait_for(call, PT_WAIT_FILE, NO_TARGET))                                               \
    X(msync, wait_for(call, PT_WAIT_FILE, NO_TARGET))                                              \
    X(flock, lock_whole_file(call))                                                                \
    X(lockf, lock_range(call))                                                                     \
    X(lockf64, lock_range(call))                                                                   \
    X(fcntl, control_file(call))                                                                   \
    X(fcntl64, control_file(call))                                                                 \
    X(open, open_file(call, 0))                                                                    \
    X(open64, open_file(call, 0))                                                                  \
    X(__open_2, open_file(call, 0))                                                                \
    X(__open64_2, open_file(call, 0))                                                              \
    X(openat, open_file(call, 1))                                                                  \
    X(openat64, open_file(call, 1))                                                                \
    X(__openat_2, open_file(call, 1))                                                              \
    X(__openat64_2, open_file(call, 1))                                                            \
    X(stat, use_path(call, 0))                                                                     \
    X(stat64, use_path(call, 0))                                                                   \
    X(lstat, use_path(call, 0))                                                                    \
    X(lstat64, use_path(call, 0))                                                                  \
    X(access, use_path(call, 0))                                                                   \
    X(opendir, use_path(call, 0))                                                                  \
    X(mkdir, use_path(call, 0))                                                                    \
    X(rmdir, use_path(call, 0))                                                                    \
    X(unlink, use_path(call, 0))                                                                   \
    X(rename, use_path(call, 0))                                                                   \
    X(__xstat, use_path(call, 1))                                                                  \
    X(__xstat64, use_path(call, 1))                                                                \
    X(__lxstat, use_path(call, 1))                                                                 \
    X(__lxstat64, use_path(call, 1))                                                               \
    X(unlinkat, use_path(call, 1))                                                                 \
    X(renameat, use_path(call, 1))                                                                 \
    X(socket, create_descriptor(call))                                                             \
    X(dup, create_descriptor(call))                                                                \
    X(dup2, create_descriptor(call))                                                               \
    X(dup3, create_descriptor(call))                                                               \
    X(eventfd, create_descriptor(call))                                                            \
    X(pipe, create_pair(call, 0))                                                                  \
    X(pipe2, create_pair(call, 0))                                                                 \
    X(socketpair, create_pair(call, 3))                                                            \
    X(close, change_descriptor(call))                                                              \
    X(fclose, close_stream(call))                                                                  \
    X(bind, change_descriptor(call))                                                               \
    X(close_range, close_many(call, (unsigned)integer(call, 1)))                                   \
    X(closefrom, close_many(call, UINT32_MAX))                                                     \
    X(listen, start_listening(call))                                                               \
    X(accept, accept_client(call))                                                                 \
    X(accept4, accept_client(call))                                                                \
    X(connect, connect_to_peer(call))                                                              \
    X(getaddrinfo, look_up_name(call))                                                             \
    X(gethostbyname, look_up_name(call))                                                           \
    X(gethostbyname_r, look_up_name(call))                                                         \
    X(gethostbyname2, look_up_name(call))                                                          \
    X(gethostbyname2_r, look_up_name(call))                                                        \
    X(getnameinfo, look_up_address(call))                                                          \
    X(gethostbyaddr, look_up_bare_address(call))                                                   \
    X(gethostbyaddr_r, look_up_bare_address(call))                                                 \
    X(sleep, pass_time(call))                                                                      \
    X(usleep, pass_time(call))                                                                     \
    X(nanosleep, pass_time(call))                                                                  \
    X(clock_nanosleep, pass_time(call))                                                            \
    X(pause, wait_for_signal(call))                                                                \
    X(sigsuspend, wait_for_signal(call))                                                           \
    X(sigwait, wait_for_signal(call))                                                              \
    X(sigwaitinfo, wait_for_signal(call))                                                          \
    X(sigtimedwait, wait_for_signal(call))                                                         \
    X(epoll_wait, wait_for_events(call, integer(call, 3)))                                         \
    X(epoll_pwait, wait_for_events(call, integer(call, 3)))                                        \
    X(epoll_pwait2, wait_for_events(call, true))                                                   \
    X(poll, poll_list(call, integer(call, 2)))                                                     \
    X(__poll_chk, poll_list(call, integer(call, 2)))                                               \
    X(ppoll, poll_list(call, true))                                                                \
    X(__ppoll_chk, poll_list(call, true))                                                          \
    X(select, select_from_sets(call))                                                              \
    X(pselect, select_from_sets(call))                                                             \
    X(wait, wait_for_child(call, 0, 0))                                                            \
    X(wait3, wait_for_child(call, 0, integer(call, 1)))                                            \
    X(waitpid, wait_for_child(call, integer(call, 0), integer(call, 2)))                           \
    X(wait4, wait_for_child(call, integer(call, 0), integer(call, 2)))                             \
    X(waitid, wait_for_child_by_id(call))                                                          \
    X(system, wait_for(call, PT_WAIT_CHILD, pt_text_of("a shell")))                                \
    X(pclose, close_shell(call))                                                                   \
    X(pthread_sigmask, change_signal_mask(call))                                                   \
    X(sigprocmask, change_signal_mask(call))
