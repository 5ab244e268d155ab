"""The bundled catalogue, edited as a designer would edit its file."""

import re

from twinstep.catalog.loading import BUNDLED_CATALOG, load_catalog

BUNDLED = BUNDLED_CATALOG.read_text()


def edited(*pairs, text=BUNDLED):
    for old, new in pairs:
        assert old in text, old
        text = text.replace(old, new)
    return text


def renamed(old, new, formerly=None, text=BUNDLED):
    """Every use of an id gets the new one, and its entry says `formerly`, unless that is empty."""
    says = f"formerly: {formerly or old}"
    text = re.sub(rf"\b{old}\b", new, text)
    text = re.sub(rf"(?m)(^ +(?:- name: {new}|{new}:)\n) +formerly: .*\n", r"\1", text)
    text = re.sub(rf"(?m)(^  {new}: \{{)formerly: (\[.*?\]|\w+), ", r"\1", text)
    if formerly == "":
        return text
    text = re.sub(rf"(?m)^  {new}: \{{", rf"\g<0>{says}, ", text)
    text = re.sub(rf"(?m)^  {new}:\n", rf"\g<0>    {says}\n", text)
    return re.sub(rf"(?m)^      - name: {new}\n", rf"\g<0>        {says}\n", text)


def all_renamed():
    text = edited(("counter: daily_pull", "counter: once"), ("group: heroes", "group: stars"))
    text += "counters: {once: {formerly: daily_pull}}\npity_groups: {stars: {formerly: heroes}}\n"
    for old in ("gem", "elixir", "potion", "dragon_knight", "ssr", "supplies", "raid_box"):
        text = renamed(old, f"{old}2", text=text)
    return renamed("festival_step_up", "ladder", text=text)


def saved(folder, text):
    path = folder / f"{len([*folder.iterdir()])}.yaml"
    path.write_text(text)
    return path


def loaded(folder, text):
    return load_catalog(saved(folder, text))
