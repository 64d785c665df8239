"""Fusion keeps relations and their members."""

from tests.agents.fusion.given import ANN, BEN, CAT, Fused, has, related, relative, says, sender, stated

DAN, EVE, FAY = sender("Dan Ito"), sender("Eve Paz"), sender("Fay Wu")


def team(lead, *members):
    return related(
        "team", (lead, "lead"), *(member if isinstance(member, tuple) else (member, "member") for member in members)
    )


def test_a_member_who_is_left_out_of_a_restatement_stays():
    fused = Fused(stated("2020-01-01", team(ANN, BEN, CAT)), stated("2021-01-01", team(ANN, BEN, DAN)))
    assert fused.members == [["Ann Lee", "Ben Ode", "Cat Roy", "Dan Ito"]]


def test_one_lead_can_have_two_teams():
    assert len(Fused(stated(1, team(ANN, BEN, CAT)), stated(2, team(ANN, DAN, EVE))).relations) == 2


def test_teams_with_different_leads_stay_two_though_they_share_members():
    assert len(Fused(stated(1, team(ANN, BEN, CAT)), stated(2, team(FAY, BEN, CAT))).relations) == 2


def test_a_member_who_leaves_and_comes_back_has_two_stints():
    left = team(ANN, BEN, (CAT, "member", {"valid_until": "2021"}))
    back = team(ANN, BEN, (CAT, "member", {"valid_from": "2023"}))
    fused = Fused(stated("2020-01-01", team(ANN, BEN, CAT)), stated("2021-06-01", left), stated("2023-06-01", back))
    [relation] = fused.relations
    cats = [m for m in relation.members if fused.entities[m.entity_id].name == "Cat Roy"]
    assert [(m.valid_from.year, m.valid_until and m.valid_until.year) for m in cats] == [(2020, 2021), (2023, None)]


def test_the_same_two_in_swapped_roles_are_another_relation():
    one, other = (related("reporting", (a, "manager"), (b, "subordinate")) for a, b in ((ANN, BEN), (BEN, ANN)))
    assert len(Fused(stated(1, one), stated(2, other)).relations) == 2


def test_we_divorced_ends_the_known_marriage_and_invents_none():
    divorce = says(
        BEN, "2024-01-01", related("marriage", (BEN, "spouse"), (relative(BEN, "wife"), "spouse"), reading="ended")
    )
    wedding = says(BEN, "2020-01-01", related("marriage", (BEN, "spouse"), (relative(BEN, "wife", "Ida"), "spouse")))
    assert Fused(wedding, divorce).members == [[]]
    assert (Fused(divorce).members, Fused(divorce).people) == ([], ["Ben Ode"])


def test_a_company_fact_and_its_employment_derive_from_each_other():
    employment = related("employment", (sender("Brio", kind="organization"), "employer"), (ANN, "employee"))
    fused = Fused(says(ANN, "2020-01-01", has(ANN, "company", "Alda")), stated("2022-01-01", employment))
    assert fused.timeline == [("Alda", "2020-01-01", "2022-01-01"), ("Brio", "2022-01-01", None)]
    assert fused.members == [[], ["Ann Lee", "Brio"]]
