// The members' mixture under given priors: the "prior mixture" of `prequent ask`.

const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

// A model that skips a scenario leaves its share there to the models that ran it.
function weighed(members, priors) {
  const prior = (member) => priors.model.get(member.model) ?? 1;
  const present = members.filter((member) => prior(member) > 0);
  const whole = sum([...new Map(present.map((each) => [each.model, each])).values()], prior);
  const worlds = [...new Set(present.map((each) => each.scenario))].map((scenario) => {
    const own = present.filter((each) => each.scenario === scenario);
    const lent = sum(own, (each) => each.lends * prior(each));
    const left = whole - sum(own, prior);
    const share = (each) => (prior(each) * (1 + (each.lends ? left / lent : 0))) / whole;
    const chance = priors.scenario.get(scenario) ?? 1;
    return { chance, lent, members: own.map((each) => ({ ...each, share: share(each) })) };
  });
  const offered = worlds.some((world) => world.lent) ? worlds.filter((world) => world.lent) : worlds;
  const total = sum(offered, (world) => world.chance);
  return total > 0 ? offered.map((world) => ({ ...world, chance: world.chance / total })) : null;
}

// The chance above each threshold, and Draper's split of the variance. Null if nothing has weight.
function mixture(members, priors) {
  const worlds = weighed(members, priors);
  if (!worlds) return null;
  const within = (world, value) => sum(world.members, (each) => each.share * value(each));
  const over = (value) => sum(worlds, (world) => world.chance * within(world, (each) => value(each, world)));
  for (const world of worlds) world.mean = within(world, (each) => each.mean);
  const mean = over((each) => each.mean);
  const parts = {
    between_scenarios: over((_, world) => (world.mean - mean) ** 2),
    between_models: over((each, world) => (each.mean - world.mean) ** 2),
    within_models: over((each) => each.variance ?? NaN),
  };
  const above = members[0].above.map((_, place) => over((each) => each.above[place]));
  return { ...parts, mean, above, variance: sum(Object.values(parts), (part) => part) };
}
