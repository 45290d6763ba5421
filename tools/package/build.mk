# make install and make uninstall, with PREFIX and DESTDIR.
# make dist: a tarball, a .deb and a wheel in $(BUILD)/dist, built against the glibc in SYSROOT.
# make aarch64: the library alone, cross-built in $(BUILD)/aarch64.

PREFIX ?= /usr/local
MAINTAINER ?= Unspecified

.PHONY: install uninstall dist aarch64

# SOURCE:TARGET, with the target under the prefix. The command looks for the library in ../lib.
INSTALLED = $(BUILD)/cushion:bin/cushion $(BUILD)/libcushion.so:lib/libcushion.so \
	$(BUILD)/man/cushion.1:share/man/man1/cushion.1 \
	$(BUILD)/man/cushion.env.5:share/man/man5/cushion.env.5 \
	tools/package/completion/cushion.bash:share/bash-completion/completions/cushion \
	tools/package/completion/cushion.fish:share/fish/vendor_completions.d/cushion.fish \
	tools/package/completion/cushion.zsh:share/zsh/site-functions/_cushion \
	$(foreach file,$(wildcard *.md docs/*.* examples/*),$(file):share/doc/cushion/$(file))

$(BUILD)/man/%: tools/package/%.in $(BUILD)/cushion
	@mkdir -p $(@D)
	$(BUILD)/cushion --manual <$< >$@

# install(1) makes a new file, so programs that have the old library loaded keep it.
install: $(foreach pair,$(INSTALLED),$(firstword $(subst :, ,$(pair))))
	@set -e; for pair in $(INSTALLED); do \
		case $$pair in *:bin/*) mode=755 ;; *) mode=644 ;; esac; \
		install -D -m $$mode "$${pair%:*}" "$(DESTDIR)$(PREFIX)/$${pair#*:}"; \
	done

uninstall:
	@for pair in $(INSTALLED); do rm -f "$(DESTDIR)$(PREFIX)/$${pair#*:}"; done

# conda-forge's glibc 2.28. With SYSROOT empty, this machine's is used, and the packages say so.
SYSROOT ?= $(abspath $(SETUP))/sysroot/$(shell uname -m)-conda-linux-gnu/sysroot
CONDA ?= micromamba

$(abspath $(SETUP))/sysroot/%:
	$(CONDA) create --quiet --yes --prefix $(abspath $(SETUP))/sysroot --channel conda-forge \
		sysroot_linux-$(subst x86_64,64,$(shell uname -m))=2.28

# Without -B and -L, gcc still takes the start files and libraries of this machine. The other
# dependencies do come from here.
SYSROOT_FLAGS = $(if $(SYSROOT),--sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib64 \
	-L$(SYSROOT)/usr/lib64 -L/usr/lib/$(shell uname -m)-linux-gnu -idirafter /usr/include)
PORTABLE = $(BUILD)/portable$(if $(SYSROOT),,-host)
MAKE_PORTABLE = $(MAKE) BUILD=$(PORTABLE) CC='$(CC) $(SYSROOT_FLAGS)'

dist: | $(SYSROOT)
	rm -rf $(BUILD)/dist $(PORTABLE)/stage
	+$(MAKE_PORTABLE) install DESTDIR=$(PORTABLE)/stage PREFIX=
	$(PYTHON) -B tools/package/dist.py $(PORTABLE)/stage $(BUILD)/dist '$(MAINTAINER)'

# Debian 12 has no cross-compiler of GCC 16.
AARCH64_CC ?= clang-22 --target=aarch64-linux-gnu
MAKE_AARCH64 = $(MAKE) BUILD=$(BUILD)/aarch64 CC='$(AARCH64_CC)' AR=aarch64-linux-gnu-ar

aarch64:
	+$(MAKE_AARCH64) $(BUILD)/aarch64/libcushion.so
