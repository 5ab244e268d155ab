format: 1
actions:
  bank.withdraw: {url: "http://127.0.0.1:9001/"}
  gacha.draw: {url: "http://127.0.0.1:9002/", results: true}
  bag.grant: {url: "http://127.0.0.1:9003/"}
products:
  pull_10:
    consume:
      - {action: bank.withdraw, gems: 3000}
    acquire:
      - {action: gacha.draw, banner: festival, count: 10}
  last_season_10:
    consume:
      - {action: bank.withdraw, gems: 3000}
    acquire:
      - {action: gacha.draw, banner: last_season, count: 10}
