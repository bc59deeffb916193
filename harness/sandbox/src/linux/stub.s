// The code page that is mapped into every guest. The clock page lies just before it, and each entry point has a fixed
// offset: clock.rs names both.
.pushsection .rodata
.globl lockstride_stub
.hidden lockstride_stub
lockstride_stub:
.Lcode:
    syscall                                         // the filter lets any call through from here
    ud2

// Gives the monotonic time in rax, ready for a division by rcx. A thread that reads it too often sleeps first.
.Lread:
    dec qword ptr [rip + .Lcode - 4096 + {reads_left}]
    jg 2f
    push rdi
    mov edi, {overdraft}
    mov eax, {sched_yield}
    syscall
    pop rdi
2:  mov rax, [rip + .Lcode - 4096 + {now}]
    movabs r8, {wall_offset}
    mov ecx, 1000000000
    xor edx, edx
    ret

.org .Lcode + {clock_gettime}
    call .Lread
    cmp edi, 32
    jae 2f                                          // a negative id is some task's CPU clock
    mov r9d, {cpu_clocks}
    bt r9d, edi
    jc 2f
    mov r9d, {wall_clocks}
    bt r9d, edi
    jnc 3f
    add rax, r8
    jmp 3f
2:  movabs r8, {boot}
    sub rax, r8
    cmovb rax, rdx                                  // zero during a head start
3:  div rcx
    mov [rsi], rax
    mov [rsi + 8], rdx
    xor eax, eax
    ret

.org .Lcode + {gettimeofday}
    test rsi, rsi
    jz 2f
    mov qword ptr [rsi], 0
2:  test rdi, rdi
    jz 3f
    call .Lread
    add rax, r8
    div rcx
    mov [rdi], rax
    mov eax, edx
    xor edx, edx
    mov ecx, 1000
    div ecx
    mov [rdi + 8], rax
3:  xor eax, eax
    ret

.org .Lcode + {time}
    call .Lread
    add rax, r8
    div rcx
    test rdi, rdi
    jz 2f
    mov [rdi], rax
2:  ret

.org .Lcode + {getcpu}
    xor eax, eax
    test rdi, rdi
    jz 2f
    mov [rdi], eax
2:  test rsi, rsi
    jz 3f
    mov [rsi], eax
3:  ret

.org .Lcode + {getrandom}
    mov rax, -{enosys}                              // callers fall back on the system call, which is trapped
    ret

// Stands in for the first five instructions of the Go runtime's Syscall6: see go.rs.
.org .Lcode + {go_syscall}
    mov r10, rsi
    mov rdx, rdi
    mov rsi, rcx
    mov rdi, rbx
    cmp eax, {epoll_pwait}
    jne 3f
    test r10d, r10d
    jle 4f
    mov ecx, r10d
    imul rcx, rcx, 1000000
    add rcx, [rip + .Lcode - 4096 + {now}]
    cmp rcx, [rip + .Lcode - 4096 + {horizon}]
    jae 4f
    push rcx
    xor r10d, r10d
    syscall
    pop rcx
    test rax, rax
    jnz 2f
    mov [rip + .Lcode - 4096 + {now}], rcx
    mov qword ptr [rip + .Lcode - 4096 + {reads_left}], {reads_per_instant}
2:  ret
3:  mov qword ptr [rip + .Lcode - 4096 + {horizon}], 0   // this call may give somebody else work
4:  syscall
    ret

.org .Lcode + {size}
.popsection
