"""Each fault, made by one edit to a sound file, is named in the message."""

from pathlib import Path

import pytest

from treecc import TreeccError
from treecc.ir.model_json import loads

SOUND = (Path(__file__).parent / "fixtures" / "format-1.json").read_text(encoding="utf-8")

FAULTS = [
    ('"name":"fee"', '"name":"plan"', "same name"),
    ('["basic","premium"]', '["premium","basic"]', "sorted and distinct"),
    ('["basic","premium"]', '["basic",1]', "1 is not of type text"),
    ('"kind":"category"', '"kind":"number"', "a number has no categories"),
    ('"kind":"category"', '"kind":"boolean"', "false and true"),
    ('"kind":"category"', '"kind":"colour"', r"features\[0\].kind"),
    ('"kind":"date"', '"kind":"date","time_zone":"UTC"', "only a timestamp"),
    ('"kind":"date"', '"kind":"timestamp","time_zone":"CET"', "must be UTC"),
    ("%d/%m/%Y", "%d/%d", "no date format"),
    ('"decimal_comma":true', '"thousands":"0"', "thousands"),
    ('"decimal_comma"', '"decimal_coma"', "unknown field"),
    ("[false,true]", "[]", "needs labels"),
    ("[false,true]", "[0,1]", "not of type boolean"),
    ('["FALSE","TRUE"]', '["FALSE"]', "one spelling"),
    ('"classification"', '"regression"', "neither labels"),
    ('"identity"', '"exp"', "link exp"),
    ('"identity"', '"sigmoid"', "must hold 1 number"),
    ('"tie"', '"base_scores":[1.0],"tie"', "2 base scores"),
    ('"weight":1.0', '"weight":0.0', "weight"),
    ('"slot":null', '"slot":2', "slot"),
    ('"id":6', '"id":5', "same id"),
    ('"to":6', '"to":5', "two edges lead to node 5"),
    ('"to":6', '"to":0', "node 2: its children must follow it"),
    ('"unseen":true}', '"unseen":true},{"from":0,"to":9}', "leads to node 9"),
    ('"from":2,"to":6', '"from":5,"to":6', "node 5, which is no split"),
    ('"feature":"fee"', '"feature":"fees"', "no feature 'fees'"),
    ('"value":[1.0,0.0]', '"value":[1.0]', "must hold 2 number"),
    ('"value":[1.0,0.0]', '"value":[1e999,0.0]', "damaged"),
    ('"value":[1.0,0.0]', '"value":[NaN,0.0]', "damaged"),
    ('["basic"],"missing":true', '["basic"]', "one branch must take missing"),
    (',"unseen":true', "", "one branch must take unseen"),
    ('["premium"]', '["basic"]', "listed twice"),
    ('["premium"]', '["gold"]', "no category of 'plan'"),
    ('["premium"]', '["premium"],"intervals":[[0,1]]', "has no intervals"),
    ("[[null,20.5]]", '[[null,20.5]],"unseen":true', "no unseen route"),
    ("[[null,20.5]]", "[[null,20.25]]", "cover every number once"),
    ("[[null,20.5]]", "[[null,20.75]]", "cover every number once"),
    ("[[20.5,null]]", "[[20.5,99]]", "cover every number once"),
    ("[[null,20.5]]", "[]", "no value takes"),
    ("18992.0", "1e12", "outside the calendar"),
    ("[20.0,21.0]", "[21.0,22.0]", "gap"),
    ("[3.0,1.0]", "[3.0]", "one number for each label"),
    ("[3.0,1.0]", "[3.0,-1.0]", "negative"),
    ('["fee",0.0', '["fees",0.0', "candidate"),
]


@pytest.mark.parametrize(("sound", "damaged", "message"), FAULTS)
def test_fault_is_named(sound, damaged, message):
    assert sound in SOUND
    with pytest.raises(TreeccError, match=message):
        loads(SOUND.replace(sound, damaged))


@pytest.mark.parametrize(("link", "value"), [("identity", "1e308"), ("exp", "400.0")])
def test_a_model_whose_answer_can_overflow_is_refused(link, value):
    tree = f'{{"weight":1,"slot":null,"nodes":[{{"id":0,"value":[{value}]}}],"edges":[]}}'
    output = f'"name":"y","task":"regression","combine":"sum","link":"{link}","tie":"first"'
    head = f'"format":1,"origin":{{}},"features":[],"output":{{{output},"label_type":"float"}}'
    assert len(loads(f'{{{head},"trees":[{tree}]}}').trees) == 1
    with pytest.raises(TreeccError, match="overflow"):
        loads(f'{{{head},"trees":[{tree},{tree}]}}')
