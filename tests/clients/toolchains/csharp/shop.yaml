# A little of every mechanic, so that each of a player's routes has something to show.
format: 1
currencies: {gem: {name: 宝石, metadata: {icon: gem.png}}}
items: {potion: {}, hero: {}, elixir: {max: 1}}
energies:
  stamina: {max: 160, refill_every_s: 3600}
passes:
  monthly: {days: 30}
lotteries:
  banner:
    tiers:
      - {name: ssr, rate: 3%, pity: {hard: 50}, chosen: {guarantee_after: 1}, prizes: [{item: hero}, {item: potion}]}
      - {name: common, prizes: [{item: potion}]}
  box:
    box: {reset: top_tier_drawn}
    tiers: [{name: only, prizes: [{item: potion, stock: 5}]}]
products:
  pull:
    ends_at: 2999-01-01 00:00
    consume: [{action: wallet.withdraw, currency: gem, amount: 10}, {action: limit.count, counter: pull, max: 5}]
    acquire: [{action: lottery.draw, lottery: banner, count: 2}]
  box_pull:
    acquire: [{action: lottery.draw, lottery: box}, {action: wallet.deposit, currency: gem, amount: 5, expires_after_days: 30}]
  kit:
    consume: [{action: energy.consume, energy: stamina, amount: 10}]
    acquire: [{action: pass.extend, pass: monthly}, {action: inventory.grant, item: elixir, count: 3}]
  ladder:
    step_up: {after_last: stop, stages: [{acquire: &potion [{action: inventory.grant, item: potion}]}, {acquire: *potion}]}
packs:
  gems:
    price: {amount: 1200, currency: JPY}
    paid: {currency: gem, amount: 1000}
