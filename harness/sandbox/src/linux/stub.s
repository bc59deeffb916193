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
    call .Lshortcut
    jc 2f
    syscall
2:  ret

// Goes on at the `syscall` instruction that rcx points to, or after it: see sites.rs.
.org .Lcode + {site}
    lea rsp, [rsp - 128]                            // the caller may keep values below its stack pointer
    pushfq
    push rcx
    call .Lshortcut
    pop rcx
    jnc 2f
    add rcx, 2
2:  popfq
    lea rsp, [rsp + 128]
    jmp rcx

// Finishes the call in rax and sets the carry flag, if its result is certain: see shortcuts.rs.
// Otherwise it changes only rcx and r11, as the call itself will.
.Lshortcut:
    cmp qword ptr [rip + .Lcode - 4096 + {shortcuts_left}], 0
    jle .Ldecline
    cmp eax, {epoll_pwait}
    je .Lepoll_pwait
    cmp eax, {epoll_wait}
    je .Lepoll_wait
    cmp eax, {futex}
    je .Lfutex
    cmp eax, {read}
    je .Lreceive
    cmp eax, {recvfrom}
    je .Lreceive
.Ldecline:                                          // the call may give somebody else work
    mov qword ptr [rip + .Lcode - 4096 + {horizon}], 0
    mov byte ptr [rip + .Lcode - 4096 + {guard}], 0
    clc
    ret

.Lepoll_pwait:
    test r8, r8                                     // a signal mask
    jnz .Ldecline
.Lepoll_wait:
    mov ecx, edi
    cmp rcx, [rip + .Lcode - 4096 + {quiet_epoll}]
    jne .Ldecline
    test edx, edx
    jle .Ldecline
    movsxd r11, r10d
    imul r11, r11, 1000000
    test r11, r11
    js .Ldecline
    add r11, [rip + .Lcode - 4096 + {now}]
    cmp r11, [rip + .Lcode - 4096 + {horizon}]
    jae .Ldecline
    xor eax, eax
    test r10d, r10d
    jz .Ldone
.Lpass_time:                                        // until r11
    mov [rip + .Lcode - 4096 + {now}], r11
    mov rcx, [rip + .Lcode - 4096 + {reads_afresh}]
    mov [rip + .Lcode - 4096 + {reads_left}], rcx
.Ldone:
    stc
    ret

.Lfutex:
    test dil, 3
    jnz .Ldecline
    cmp esi, {futex_wake} | {futex_private}
    je .Lwake
    cmp qword ptr [rip + .Lcode - 4096 + {horizon}], 0
    je .Ldecline
    mov ecx, esi
    and ecx, {futex_command}
    jz 2f                                           // FUTEX_WAIT
    cmp ecx, {futex_wait_bitset}
    jne .Ldecline
    test r9d, r9d
    jz .Ldecline
2:  test r10, r10                                   // the timeout
    jz .Ldecline
    cmp [rdi], edx
    jne .Ldecline
    cmp dword ptr [r10 + 4], 0                      // more seconds could overflow
    jne .Ldecline
    cmp qword ptr [r10 + 8], 1000000000
    jae .Ldecline
    imul r11, [r10], 1000000000
    add r11, [r10 + 8]
    test ecx, ecx
    jnz 3f
    add r11, [rip + .Lcode - 4096 + {now}]
    jmp 4f
3:  test esi, {futex_wall_clock}
    jz 4f
    movabs rcx, {wall_offset}
    sub r11, rcx
    jb .Ldecline
4:  cmp r11, [rip + .Lcode - 4096 + {now}]
    jbe .Ldecline
    cmp r11, [rip + .Lcode - 4096 + {horizon}]
    jae .Ldecline
    dec qword ptr [rip + .Lcode - 4096 + {shortcuts_left}]
    mov rax, -{etimedout}
    jmp .Lpass_time

.Lwake:
    mov rcx, [rip + .Lcode - 4096 + {awaited_count}]
    cmp rcx, {most_awaited}
    ja .Ldecline
    lea r11, [rip + .Lcode - 4096 + {awaited}]
    jmp 3f
2:  cmp [r11 + 8 * rcx], rdi
    je .Ldecline
3:  dec rcx
    jns 2b
    xor eax, eax
.Lcounted:
    dec qword ptr [rip + .Lcode - 4096 + {shortcuts_left}]
    stc
    ret

// The filter lets a `recvfrom` through if it cannot wait, and only a socket accepts one.
.Lreceive:
    call .Ldecline                                  // a read makes room for a writer
    test rdx, rdx
    jz .Ldecline
    push rax
    push rsi
    mov eax, {fcntl}
    mov esi, {get_flags}
    syscall
    pop rsi
    and eax, 0x80000000 | {nonblocking}
    cmp eax, {nonblocking}
    jne 3f
    push r8
    push r9
    push r10
    cmp dword ptr [rsp + 24], {recvfrom}
    je 2f
    xor r8d, r8d
    xor r9d, r9d
    xor r10d, r10d
2:  or r10d, {dont_wait}
    mov eax, {recvfrom}
    syscall
    pop r10
    pop r9
    pop r8
    cmp rax, -{enotsock}
    je 3f
    pop rcx
    jmp .Lcounted
3:  pop rax
    jmp .Ldecline

.org .Lcode + {size}
.popsection
