// Runs single instructions on the real processor. It reads requests from its
// input and writes each back with the state that the instruction left.
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

// Nothing else is mapped nearby, so that a stray access faults.
#define CODE ((unsigned char *)0x200000000000)
#define PAGE (CODE + 0x40000000)
#define MEMORY (PAGE + 2048)

struct request {
	uint64_t general[16];
	uint64_t vectors[16][2];
	uint64_t flags;
	uint64_t signal;
	unsigned char memory[128];
	unsigned char code[15], length;
} request;

uint64_t own_stack;
void *code_address = CODE;
// An XSAVE area with no state in it, but the usual MXCSR.
_Alignas(64) uint32_t clean_state[1024] = {[6] = 0x1f80};

void execute(void), resume(void);
__asm__(
	".macro each_general op\n"
	"	.set n, 0\n"
	"	.irp r, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15\n"
	"	\\op %\\r, request+8*n(%rip)\n"
	"	.set n, n+1\n"
	"	.endr\n"
	".endm\n"
	".macro load register, place\n mov \\place, \\register\n .endm\n"
	".macro reset\n mov $0xe7, %eax\n xor %edx, %edx\n xrstor clean_state(%rip)\n .endm\n"
	".text\n"
	"execute:\n"
	"	.irp r, rbx,rbp,r12,r13,r14,r15\n push %\\r\n .endr\n"
	"	mov %rsp, own_stack(%rip)\n"
	"	reset\n"
	"	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
	"	movups request+128+16*\\n(%rip), %xmm\\n\n"
	"	.endr\n"
	"	push request+384(%rip)\n"
	"	popf\n"
	"	each_general load\n"
	"	jmp *code_address(%rip)\n"
	"resume:\n"
	"	each_general mov\n"
	"	mov own_stack(%rip), %rsp\n"
	"	pushf\n"
	"	pop request+384(%rip)\n"
	"	cld\n"
	"	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
	"	movups %xmm\\n, request+128+16*\\n(%rip)\n"
	"	.endr\n"
	"	reset\n"
	"	.irp r, r15,r14,r13,r12,rbp,rbx\n pop %\\r\n .endr\n"
	"	ret\n");

static sigjmp_buf faulted;

static void on_fault(int signal) {
	request.signal = signal;
	siglongjmp(faulted, 1);
}

// place writes the instruction and a jump back. Rewriting code is slow, so it is done only for a new one.
static void place(void) {
	static unsigned char placed[16];
	static const unsigned char jump[] = {0xff, 0x25, 0, 0, 0, 0};
	void (*back)(void) = resume;
	if (memcmp(placed, request.code, 15) == 0 && placed[15] == request.length)
		return;
	memcpy(placed, request.code, 15);
	placed[15] = request.length;
	memcpy(CODE, request.code, request.length);
	memcpy(CODE + request.length, jump, sizeof jump);
	memcpy(CODE + request.length + sizeof jump, &back, sizeof back);
}

int main(void) {
	static char signal_stack[1 << 17];
	int fixed = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
	if (mmap(CODE, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, fixed, -1, 0) != CODE ||
	    mmap(PAGE, 4096, PROT_READ | PROT_WRITE, fixed, -1, 0) != PAGE) {
		perror("mmap");
		return 1;
	}
	sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
	int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
	for (int i = 0; i < 4; i++)
		sigaction(signals[i], &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK | SA_NODEFER}, NULL);

	while (fread(&request, sizeof request, 1, stdin) == 1) {
		place();
		memset(PAGE, 0, 4096);
		memcpy(MEMORY, request.memory, sizeof request.memory);
		if (sigsetjmp(faulted, 0) == 0)
			execute();
		memcpy(request.memory, MEMORY, sizeof request.memory);
		fwrite(&request, sizeof request, 1, stdout);
	}
	return 0;
}
