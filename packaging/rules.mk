# make install, uninstall   under PREFIX (default /usr/local), and DESTDIR
# make dist, deb            a source archive and a Debian package, in build/
# make test-install         installs from the package and from a clone, and uses both

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
bin = $(DESTDIR)$(PREFIX)/bin
lib = $(DESTDIR)$(LIBDIR)
libexec = $(DESTDIR)$(PREFIX)/libexec/lockstep
include = $(DESTDIR)$(PREFIX)/include
share = $(DESTDIR)$(PREFIX)/share
WORKERS ?= lockstep-mpi lockstep-nccl

.PHONY: install uninstall dist deb test-install

# The program finds validate's workers beside itself, so all three go into libexec.
install: all
	install -d '$(bin)' '$(libexec)' '$(lib)/pkgconfig' '$(include)' '$(share)/man/man1' \
		'$(share)/bash-completion/completions' '$(share)/zsh/site-functions' '$(share)/doc/lockstep'
	install build/lockstep $(wildcard $(addprefix build/,$(WORKERS))) '$(libexec)'
	ln -sf ../libexec/lockstep/lockstep '$(bin)/lockstep'
	install -m 644 build/$(SONAME) '$(lib)'
	ln -sf $(SONAME) '$(lib)/liblockstep.so'
	install -m 644 include/lockstep.h '$(include)'
	printf '%s\n' 'Name: lockstep' 'Version: $(VERSION)' \
		'Description: Explains and predicts the hangs and the timing of distributed training' \
		'Cflags: "-I$(PREFIX)/include"' 'Libs: "-L$(LIBDIR)" -llockstep' >'$(lib)/pkgconfig/lockstep.pc'
	build/lockstep generate man >'$(share)/man/man1/lockstep.1'
	build/lockstep generate bash >'$(share)/bash-completion/completions/lockstep'
	build/lockstep generate zsh >'$(share)/zsh/site-functions/_lockstep'
	cp -R README.md LICENSE docs examples '$(share)/doc/lockstep'
	chmod -R a+rX '$(share)/doc/lockstep' '$(lib)/pkgconfig/lockstep.pc' '$(share)/man/man1/lockstep.1' \
		'$(share)/bash-completion/completions/lockstep' '$(share)/zsh/site-functions/_lockstep'
	@[ -n '$(DESTDIR)' ] || ldconfig 2>/dev/null || true

uninstall:
	rm -f '$(bin)/lockstep' '$(lib)/$(SONAME)' '$(lib)/liblockstep.so' '$(lib)/pkgconfig/lockstep.pc' \
		'$(include)/lockstep.h' '$(share)/man/man1/lockstep.1' '$(share)/bash-completion/completions/lockstep' \
		'$(share)/zsh/site-functions/_lockstep'
	rm -rf '$(libexec)' '$(share)/doc/lockstep'

dist:
	@mkdir -p build
	git archive --prefix=lockstep-$(VERSION)/ -o build/lockstep-$(VERSION).tar.gz HEAD

deb:
	@tools/setup build package
	@$(MAKE) -s -j$(JOBS) all
	@packaging/make-deb $(VERSION)

test-install: deb
	tests/install/run
