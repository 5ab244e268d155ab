# A shop that uses every feature of the catalogue.
format: 1
timezone: Asia/Tokyo
resets: {hour: 4, weekday: monday}

currencies:
  gem: {name: Gem, spend: free_first}
  coin: {name: Coin}

items:
  # A second copy of a hero becomes shards, and shards past their maximum become coins.
  dragon_knight: {name: 竜騎士, max: 1, converts_to: {item: shard, count: 50}}
  moon_oracle: {name: 月の巫女, max: 1, converts_to: {item: shard, count: 50}}
  sun_empress: {name: 太陽の女帝, max: 1, converts_to: {item: shard, count: 50}}
  shard: {name: Hero Shard, max: 9999, converts_to: {currency: coin, amount: 10}}
  storm_archer: {name: Storm Archer}
  iron_golem: {name: Iron Golem}
  squire: {name: Squire}
  hedge_witch: {name: Hedge Witch}
  potion: {name: Potion}
  # Elixirs past the maximum wait in the inbox.
  elixir: {name: Elixir, max: 20}
  spark: {name: Spark}
  raid_token: {name: Raid Token}
  crown: {name: Festival Crown}
  bow: {name: Gale Bow}
  blade: {name: Ember Blade}

energies:
  stamina: {name: Stamina, max: 100, refill_every_s: 60}

passes:
  monthly: {name: Monthly Pass, days: 30}

lotteries:
  standard:
    name: Standard Summon
    pity_group: heroes
    guarantee: {tier: sr, pulls: 10}
    tiers:
      - name: ssr
        rate: 0.6%
        pity: &ssr_pity {soft_from: 74, soft_step: 6%, hard: 90}
        prizes:
          - {item: dragon_knight, weight: 1}
          - {item: moon_oracle, weight: 2}
      - name: sr
        rate: 10%
        prizes: &sr_prizes
          - {item: storm_archer}
          - {item: iron_golem}
      - name: rare
        rate: 27%
        prizes:
          - {item: squire}
          - {item: hedge_witch}
      - name: common
        prizes:
          - {item: potion}

  festival:
    name: 太陽祭
    pity_group: heroes
    spark: {item: spark}
    tiers:
      - name: ssr
        rate: 0.6%
        pity: *ssr_pity
        featured: {rate: 50%, guarantee_after: 1}
        prizes:
          - {item: sun_empress, featured: true}
          - {item: dragon_knight}
          - {item: moon_oracle}
      - name: sr
        rate: 5.1%
        pity: {soft_from: 9, soft_step: 51%, hard: 10}
        prizes: *sr_prizes
      - name: common
        prizes:
          - {item: potion, weight: 9}
          - {item: potion, count: 5}

  raid_box:
    name: Raid Box
    box: {reset: top_tier_drawn}
    tiers:
      - name: jackpot
        prizes:
          - {item: dragon_knight, stock: 1}
      - name: supplies
        prizes:
          - {item: elixir, stock: 9}
          - {item: potion, count: 3, stock: 40}

  chest:
    name: Treasure Chest
    tiers:
      - name: rare
        rate: 20%
        prizes:
          - {name: Raid Kit, rewards: [{item: raid_token, count: 5}, {item: potion, count: 3}]}
      - name: common
        prizes:
          - {currency: coin, amount: 200}

  armoury:
    name: Armoury
    tiers:
      - name: ssr
        rate: 5%
        chosen: {guarantee_after: 1}
        prizes: [{item: bow}, {item: blade}]
      - name: common
        prizes: [{item: potion}]

products:
  pull_1:
    name: Summon
    consume:
      - {action: wallet.withdraw, currency: gem, amount: 300}
    acquire:
      - {action: lottery.draw, lottery: standard, count: 1}
  pull_10:
    name: Summon ×10
    consume:
      - {action: wallet.withdraw, currency: gem, amount: 3000}
    acquire:
      - {action: lottery.draw, lottery: standard, count: 10}

  daily_pull:
    name: Daily Summon
    consume:
      - {action: limit.count, counter: daily_pull, max: 1, reset: daily}
      - {action: wallet.withdraw, currency: gem, amount: 60, paid_only: true}
    acquire:
      - {action: lottery.draw, lottery: standard, count: 1}

  festival_10:
    name: 太陽祭 10連
    starts_at: 2025-01-01 15:00
    ends_at: 2100-01-01 15:00
    consume:
      - {action: wallet.withdraw, currency: gem, amount: 3000}
    acquire:
      - {action: lottery.draw, lottery: festival, count: 10}

  festival_step_up:
    name: 太陽祭 ステップアップ
    step_up:
      after_last: stop
      stages:
        - consume: [{action: wallet.withdraw, currency: gem, amount: 1000}]
          acquire: [{action: lottery.draw, lottery: festival, count: 10}]
        - consume: [{action: wallet.withdraw, currency: gem, amount: 2000}]
          acquire: [{action: lottery.draw, lottery: festival, count: 10}]
        - consume: [{action: wallet.withdraw, currency: gem, amount: 3000}]
          acquire:
            - {action: lottery.draw, lottery: festival, count: 10}
            - {action: inventory.grant, item: spark, count: 30}

  # One exchange for each prize that sparks can buy.
  spark_sun_empress:
    consume: [{action: inventory.consume, item: spark, count: 200}]
    acquire: [{action: inventory.grant, item: sun_empress}]
  spark_moon_oracle:
    consume: [{action: inventory.consume, item: spark, count: 200}]
    acquire: [{action: inventory.grant, item: moon_oracle}]

  raid_tokens:
    name: Weekly Raid Tokens
    consume:
      - {action: limit.count, counter: raid_tokens, max: 3, reset: weekly}
      - {action: wallet.withdraw, currency: gem, amount: 100}
    acquire:
      - {action: inventory.grant, item: raid_token, count: 10}
      - {action: wallet.deposit, currency: coin, amount: 500}
  raid_pull:
    consume: [{action: inventory.consume, item: raid_token}]
    acquire: [{action: lottery.draw, lottery: raid_box}]
  raid_reset:
    acquire: [{action: lottery.reset, lottery: raid_box}]

  chest_5:
    name: Five Chests
    consume: [{action: wallet.withdraw, currency: gem, amount: 250}]
    acquire: [{action: lottery.draw, lottery: chest, count: 5}]

  armoury_pull:
    name: Forge a Weapon
    consume:
      - action: pay.first_of
        options:
          - [{action: inventory.consume, item: raid_token}]
          - [{action: wallet.withdraw, currency: gem, amount: 150}]
    acquire: [{action: lottery.draw, lottery: armoury}]
  choose_bow:
    acquire: [{action: lottery.choose, lottery: armoury, item: bow}]
  choose_blade:
    acquire: [{action: lottery.choose, lottery: armoury, item: blade}]

  crown:
    name: Festival Crown
    consume:
      - {action: wallet.withdraw, currency: gem, amount: 500}
      - {action: limit.count, counter: crown, max: 3, reset: daily, everyone: true}
    acquire: [{action: inventory.grant, item: crown}]

  login_bonus:
    name: Login Bonus
    consume: [{action: limit.count, counter: login_bonus, max: 1, reset: daily}]
    acquire: [{action: wallet.deposit, currency: coin, amount: 300, expires_after_days: 7}]

  guild_donation:
    consume: [{action: wallet.withdraw, currency: coin, amount: 100}]
    acquire: [{action: guild.contribute, points: 10}]

  quest:
    name: Quest
    consume: [{action: energy.consume, energy: stamina, amount: 30}]
    acquire: [{action: inventory.grant, item: raid_token, count: 5}]
  # It also makes room for the elixirs that wait in the inbox.
  restore_stamina:
    name: Drink an Elixir
    consume: [{action: inventory.consume, item: elixir}]
    acquire: [{action: energy.grant, energy: stamina, amount: 30}]

  pass_gift:
    name: Pass Holder's Gift
    consume:
      - {action: require.pass, pass: monthly}
      - {action: limit.count, counter: pass_gift, max: 1, reset: daily}
    acquire: [{action: wallet.deposit, currency: gem, amount: 90}]

# `twinstep dev` adds a pretend store, from which the playground buys these.
stores:
  steam: {}

packs:
  gems_3000:
    name: 3,000 Gems
    price: {amount: 3000, currency: JPY}
    paid: {currency: gem, amount: 3000}
    first_time: [{action: wallet.deposit, currency: gem, amount: 600}]
  monthly_pass:
    name: Monthly Pass
    price: {amount: 600, currency: JPY}
    acquire: [{action: pass.extend, pass: monthly, days: 30}]

actions:
  # `echo` stands in for a service. Give a `url` to call a real one.
  guild.contribute: {echo: true}
