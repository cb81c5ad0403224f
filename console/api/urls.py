from django.urls import re_path

from console.api.errors import no_such_address
from console.shared.discovery import urlpatterns_in

urlpatterns = urlpatterns_in("console.api.views")
urlpatterns.append(re_path(r"", no_such_address))
