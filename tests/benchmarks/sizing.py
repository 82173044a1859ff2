"""What an hour like this video costs a large model: `sizing.py VIDEO`, with tests/ on the path.

The glance is real. The chat model is a fake whose replies have a realistic length.
"""

import sys
from collections import Counter

from backglance import Backglance
from backglance.models.bundle import Models
from backglance.models.chat import Chat
from backglance.settings import load_settings
from support.fakes import Scripted
from support.tokens import prompt_tokens, wordy

spent = []


def counting(request):
    spent.append((request.schema or "text", prompt_tokens(request)))
    return wordy(request)


models = Models(load_settings(), chat=Chat(Scripted(reply=counting), "wordy-27b"))
with Backglance(models=models) as library:
    hours = library.watch(sys.argv[1]).duration / 3600
if not spent:
    sys.exit("It has been described already. Name an empty BACKGLANCE_HOME.")
for kind, calls in [*Counter(kind for kind, _ in spent).items(), ("", len(spent))]:
    tokens = sum(cost for name, cost in spent if kind in ("", name))
    print(f"{kind or 'an hour':18} {calls / hours:6,.0f} calls {tokens / hours:11,.0f} tokens")
