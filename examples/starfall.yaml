# Starfall: a whole gacha game with no Python. docs/whole-game.md walks through it.
format: 1
timezone: Asia/Tokyo
resets: {hour: 4}

currencies:
  gem: {name: Gem}
  coin: {name: Coin}
  petal: {name: Petal, expires_at: &closes 2030-04-27 04:00}

items:
  ticket: {name: Summon Ticket}
  stardust: {name: Stardust}
  potion: {name: Potion}
  vega: &hero
    name: Vega
    max: 1
    converts_to: [{item: stardust, count: 50}, {currency: coin, amount: 1000}]
  altair: {<<: *hero, name: Altair}
  deneb: {<<: *hero, name: Deneb}
  comet_bow: {name: Comet Bow}
  eclipse_blade: {name: Eclipse Blade}
  iron_sword: {name: Iron Sword}
  blossom_crown: {name: Blossom Crown}

energies:
  stamina: {name: Stamina, max: 120, refill_every_s: 360, cap: 999}

passes:
  monthly: {name: Starlight Pass, days: 30}

stores:
  stripe: {}

packs:
  gems_3000:
    name: 3,000 Gems
    price: {amount: 3000, currency: JPY}
    paid: {currency: gem, amount: 3000}
    first_time: [{action: wallet.deposit, currency: gem, amount: 1500}]
  monthly_pass:
    name: Starlight Pass
    price: {amount: 600, currency: JPY}
    paid: {currency: gem, amount: 300}
    acquire: [{action: pass.extend, pass: monthly}]

lotteries:
  heroes:
    name: Summer Triangle
    tiers:
      - name: ssr
        rate: 1%
        pity: {curve: {1: 1%, 60: 2%, 80: 100%}}
        featured: {rate: 50%, guarantee_after: 1}
        prizes: [{item: vega, featured: true}, {item: altair}, {item: deneb}]
      - name: common
        prizes:
          - {item: potion, weight: 6}
          - {currency: coin, amount: 300, weight: 3}
          - {name: Travel Kit, rewards: [{item: potion, count: 3}, {currency: coin, amount: 100}]}
  weapons:
    name: The Armoury
    tiers:
      - name: ssr
        rate: 2%
        pity: {hard: 50}
        prizes: [{item: comet_bow}, {item: eclipse_blade}]
      - name: common
        prizes: [{item: iron_sword}]

products:
  login:
    name: Login Reward
    consume: [{action: limit.count, counter: login, max: 1, reset: daily}]
    step_up:
      after_last: restart
      stages:
        - &gems {acquire: [{action: wallet.deposit, currency: gem, amount: 50}]}
        - &coins {acquire: [{action: wallet.deposit, currency: coin, amount: 1000}]}
        - *gems
        - *coins
        - *gems
        - *coins
        - acquire: [{action: inventory.grant, item: ticket}]

  pass_gift:
    name: Starlight Gift
    consume:
      - {action: require.pass, pass: monthly}
      - {action: limit.count, counter: pass_gift, max: 1, reset: daily}
    acquire: [{action: wallet.deposit, currency: gem, amount: 90}]

  quest:
    name: Quest
    consume: [{action: energy.consume, energy: stamina, amount: 20}]
    acquire: [{action: wallet.deposit, currency: coin, amount: 200}]

  refill:
    name: Stamina Refill
    consume:
      - {action: limit.count, counter: refill, max: 2, reset: daily}
      - {action: wallet.withdraw, currency: gem, amount: 50}
    acquire: [{action: energy.grant, energy: stamina, amount: 60}]

  hero_pull:
    name: Summon a Hero
    consume:
      - action: pay.first_of
        options:
          - [{action: inventory.consume, item: ticket}]
          - [{action: wallet.withdraw, currency: gem, amount: 150}]
    acquire: [{action: lottery.draw, lottery: heroes}]

  weapon_pull_10:
    name: Forge Ten Weapons
    consume: [{action: wallet.withdraw, currency: gem, amount: 1500}]
    acquire: [{action: lottery.draw, lottery: weapons, count: 10}]

  # The Blossom Festival stays secret until it opens. Its shop outlasts its quest by three days.
  blossom_quest:
    name: Gather Petals
    visible_from: &opens 2030-04-10 04:00
    ends_at: 2030-04-24 04:00
    consume: [{action: energy.consume, energy: stamina, amount: 20}]
    acquire: [{action: wallet.deposit, currency: petal, amount: 10}]

  blossom_ticket:
    name: Ticket for Petals
    visible_from: *opens
    ends_at: *closes
    consume:
      - {action: limit.count, counter: blossom_ticket, max: 5}
      - {action: wallet.withdraw, currency: petal, amount: 100}
    acquire: [{action: inventory.grant, item: ticket}]

  blossom_crown:
    name: One of the Two Blossom Crowns
    visible_from: *opens
    ends_at: *closes
    consume:
      - {action: limit.count, counter: own_crown, max: 1}
      - {action: wallet.withdraw, currency: petal, amount: 600}
      - {action: limit.count, counter: crowns, max: 2, everyone: true}
    acquire: [{action: inventory.grant, item: blossom_crown}]

  launch_gift:
    name: Launch Gift
    hidden: true
    acquire:
      - {action: wallet.deposit, currency: gem, amount: 300}
      - {action: inventory.grant, item: ticket}
