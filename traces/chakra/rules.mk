# protoc-c writes the code that packs and unpacks Chakra's messages. The linter is told to leave it alone.

CHAKRA_CODE := build/generated/chakra.pb-c.c
CHAKRA_SOURCES := $(wildcard traces/chakra/*.c)

$(CHAKRA_CODE): traces/chakra/chakra.proto traces/chakra/rules.mk | libraries
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<
	sed -i -e '1i // NOLINTBEGIN' -e '$$a // NOLINTEND' $@ $(@:.c=.h)

$(foreach kind,release sanitized fuzz,$(CHAKRA_SOURCES:%.c=build/$(kind)/%.o)): $(CHAKRA_CODE)
$(CHAKRA_SOURCES:%=build/tidy/%): $(CHAKRA_CODE)
