# Each recipe becomes a row of the table in cli/recipe/recipe.c.

GENERATED += $(BUILD)/generated/recipes.h $(BUILD)/generated/home_rules.h

$(BUILD)/generated/recipes.h: $(sort $(wildcard recipes/*.yaml)) scripts/embed.sh
	@mkdir -p $(@D) && scripts/embed.sh $(filter %.yaml,$^) >$@

$(BUILD)/generated/home_rules.h: recipes/common/home.yaml scripts/embed.sh
	@mkdir -p $(@D) && scripts/embed.sh $< >$@
