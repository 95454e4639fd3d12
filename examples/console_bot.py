"""A console bot that helps its user to find an item, and learns from each dialogue.

Usage: python examples/console_bot.py manager.json
Reply with a value, with "dontcare", or with "slot=value" to volunteer or correct any slot.
"""

import sys

import turncraft


def run_dialogue(manager):
    dialogue = manager.start_dialogue()
    while (action := dialogue.select_action()).kind != "answer" or action.item_indices:
        if action.kind == "request":
            reply = input(f"Which {action.slot}? ")
        elif action.kind == "confirm":
            reply = input(f"Is {action.slot} {action.value}? (yes/no) ")
        else:
            for index in action.item_indices:
                print(f"Item {index}: {manager.get_item(index)}")
            reply = input("Will that do? (yes/no) ")
        slot, is_volunteered, value = reply.strip().lower().rpartition("=")
        try:
            if is_volunteered:
                dialogue.observe_slot(slot, value, correction=True)
            elif action.kind == "answer" and value == "yes":
                return dialogue.record_outcome(success=True)
            elif action.kind == "answer" and value == "no":
                dialogue.observe_rejection()
            elif action.kind == "confirm" and value in ("yes", "no"):
                dialogue.observe_confirmation(action.slot, action.value, value == "yes")
            elif action.slot and value:
                dialogue.observe_slot(action.slot, value)
        except turncraft.InputError as error:
            print(error)
            dialogue.observe_silence()
    print("There is nothing else to offer.")
    return dialogue.record_outcome(success=False)


if __name__ == "__main__":
    manager = turncraft.DialogueManager.load(sys.argv[1])
    run_dialogue(manager)
    manager.save(sys.argv[1])
